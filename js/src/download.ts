// One file from a server. A broken connection is taken up where it broke.
import { messageOf, SanderlingError } from './errors.js';

const [PARTIAL_CONTENT, NOT_FOUND, GONE] = [206, 404, 410];

function failure(url: string, reason: string, status?: number, cause?: unknown): SanderlingError {
  const code = status === NOT_FOUND || status === GONE ? 'no_such_file' : 'download_failed';
  const message = `cannot download '${url.slice(0, 200)}': ${reason}`;
  return new SanderlingError(code, message, { cause, url, status });
}

/** Node says why in the cause. A browser says nothing, so that pages cannot probe other sites. */
function whyNoAnswer(url: string, error: unknown): string {
  const { cause = error } = error as Error;
  const origin = globalThis.origin as string | undefined;
  return origin && url.startsWith('http') && new URL(url).origin !== origin
    ? `the server is out of reach, or its CORS headers do not allow ${origin}`
    : `no answer came (${messageOf(cause)})`;
}

async function request(url: string, init: RequestInit): Promise<Response> {
  const response = await fetch(url, init).catch((error: unknown) => {
    throw failure(url, whyNoAnswer(url, error), undefined, error);
  });
  if (response.ok) return response;
  discard(response.body);
  const { status, statusText } = response;
  throw failure(url, `the server answered ${status} ${statusText}`.trim(), status);
}

function discard(body?: { cancel(): Promise<void> } | null): void {
  body?.cancel().catch(() => undefined);
}

/** The length of a compressed body says little. */
const sizeOf = ({ headers }: Response): number =>
  headers.has('content-encoding') ? 0 : Number(headers.get('content-length'));
const versionOf = ({ headers }: Response): string =>
  headers.get('etag') ?? headers.get('last-modified') ?? '';

export class Download {
  /** Zero if the server does not tell. It is too small if another origin hides that it compresses. */
  readonly size: number;
  /** Empty if the server does not tell. */
  readonly version: string;
  /** In the file. */
  position = 0;
  private readonly url: string;
  private readonly init: RequestInit;
  private reader?: ReadableStreamDefaultReader<Uint8Array>;
  private brokeAt = 0;

  static async start(url: string, init: RequestInit): Promise<Download> {
    return new Download(url, init, await request(url, init));
  }

  private constructor(url: string, init: RequestInit, response: Response) {
    this.url = url;
    this.init = init;
    this.size = sizeOf(response);
    this.version = versionOf(response);
    this.reader = response.body?.getReader();
  }

  /** Gives nothing at the end. */
  async read(): Promise<Uint8Array | undefined> {
    try {
      const chunk = (await this.reader?.read())?.value;
      this.position += chunk?.length ?? 0;
      return chunk;
    } catch (error) {
      const { position, size } = this;
      const hasMoved = position > this.brokeAt;
      this.brokeAt = position;
      if (hasMoved && (await this.seek(position))) return this.read();
      const reason = `the connection broke after ${position}${size ? ` of ${size}` : ''} bytes`;
      throw failure(this.url, reason, undefined, error);
    }
  }

  /** Returns whether the server has the rest of this very file to give. */
  async seek(position: number): Promise<boolean> {
    if (!this.version || position >= this.size) return false;
    // The answer is compared, as If-Range would need the consent of another origin.
    const headers = { range: `bytes=${position}-` };
    const rest = await request(this.url, { ...this.init, headers }).catch(() => undefined);
    const fits =
      rest?.status === PARTIAL_CONTENT &&
      versionOf(rest) === this.version &&
      position + sizeOf(rest) === this.size;
    discard(fits ? this.reader : rest?.body);
    if (!fits) return false;
    this.reader = rest.body?.getReader();
    this.position = position;
    return true;
  }

  stop(): void {
    discard(this.reader);
  }
}
