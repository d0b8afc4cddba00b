// The build fills these in.
declare const VERSION: string;
/** The source of thread-worker.ts and proxy/worker.ts. As text, no bundler has to find them. */
declare const THREAD_WORKER: string;
declare const PROXY_WORKER: string;
/** Whether this build has '#embedded'. */
declare const EMBEDS: boolean;

declare module '#embedded' {
  const files: Record<'fixed' | 'stretches' | 'differences' | 'webnn', string>;
  export default files;
}

/** A user's bundler may fill this in. */
interface ImportMeta {
  env?: { SSR?: unknown };
}
