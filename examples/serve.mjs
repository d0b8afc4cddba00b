// Builds one of the pages and serves it: node serve.mjs playground|camera|chat|training [PORT]
import { homedir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { ROOT, serve } from '../scripts/web.mjs';

export async function serveExample(name, port, moreRoutes = {}) {
  const folder = join(import.meta.dirname, name);
  const outdir = join(ROOT, 'build/web', name);
  await build({
    entryPoints: [join(folder, 'src/main.ts')],
    bundle: true,
    format: 'esm',
    external: ['sanderling'],
    outdir,
  });
  const routes = {
    ...moreRoutes,
    '/built': outdir,
    '/package': join(ROOT, 'js/dist'),
    '/shapes': join(ROOT, 'examples/shapes'),
    '/converted': join(homedir(), '.cache/sanderling/converted'),
    '/digits': join(ROOT, 'build/web/digits'),
    '': folder,
  };
  return serve(routes, { port });
}

if (import.meta.main) {
  const [name, port = 8080] = process.argv.slice(2);
  const { url } = await serveExample(name, Number(port));
  console.log(`The page is at ${url}. Ctrl-C stops it.`);
}
