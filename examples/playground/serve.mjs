// Builds the playground and serves it: node serve.mjs [PORT]
import { join } from 'node:path';
import { build } from 'esbuild';
import { ROOT, serve } from '../../scripts/web.mjs';

export async function servePlayground(port) {
  const outdir = join(ROOT, 'build/web/playground');
  await build({
    entryPoints: [join(import.meta.dirname, 'src/main.ts')],
    bundle: true,
    format: 'esm',
    external: ['sanderling'],
    outdir,
  });
  const routes = {
    '/built': outdir,
    '/package': join(ROOT, 'js/dist'),
    '/shapes': join(ROOT, 'examples/shapes'),
    '': import.meta.dirname,
  };
  return serve(routes, { port });
}

if (import.meta.main) {
  const { url } = await servePlayground(Number(process.argv[2] ?? 8080));
  console.log(`The playground is at ${url}. Ctrl-C stops it.`);
}
