// The build fills these in.
declare const VERSION: string;
/** The source of thread-worker.ts and proxy/worker.ts. As text, no bundler has to find them. */
declare const THREAD_WORKER: string;
declare const PROXY_WORKER: string;
