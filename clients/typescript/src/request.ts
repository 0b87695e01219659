import { EntregaError, errorOf } from './error.js';

export interface Config {
  /** Where the REST API is served, such as `http://entrega.entrega-system:8080`. */
  url: string;
  /** An API key or a tenant's token. A function is called for each request, which suits a ServiceAccount's token. */
  key: string | (() => string | Promise<string>);
  /** How long after its start a call may be tried again. The default is 2 minutes. */
  retryForMs?: number;
  fetch?: (request: Request) => Promise<Response>;
}

const tryTimeoutMs = 45_000;
const temporaryStatuses = [408, 429, 502, 503, 504];
const takesKey = /\/(events|webhook-endpoints|rotate-secret|redeliver)$/;

/** Returns a 2xx response, or throws. A request that is safe to repeat is retried. */
export async function send(config: Config, request: Request, keysInBody = false): Promise<Response> {
  const repeatable = keysInBody || request.method === 'GET' || (request.headers.has('Idempotency-Key') && takesKey.test(new URL(request.url).pathname));
  const deadline = performance.now() + (config.retryForMs ?? 120_000);
  for (let backoffMs = 100; ; backoffMs = Math.min(2 * backoffMs, 5000)) {
    const key = (typeof config.key === 'function' ? await config.key() : config.key).trim();
    // The error of Headers would quote the key.
    if (!/^[ -~]+$/.test(key)) throw new TypeError('the key is empty, or has a character that a header cannot hold');
    request.headers.set('Authorization', `Bearer ${key}`);
    try {
      return await tryOnce(config, request);
    } catch (error) {
      const waitMs = (error instanceof EntregaError ? error.retryAfterMs : 0) + (backoffMs * (1 + Math.random())) / 2;
      if (!repeatable || !isTemporary(error) || performance.now() + waitMs > deadline) throw error;
      await sleep(waitMs, request.signal);
    }
  }
}

function isTemporary(error: unknown): boolean {
  if (error instanceof EntregaError) return temporaryStatuses.includes(error.status);
  return !/CERT|ERR_SSL_|UNABLE_TO_VERIFY/.test((error as { cause?: { code?: string } } | null)?.cause?.code ?? '');
}

/** A URL would turn /tenants/./data, which erases one tenant's events, into /tenants/data, which offboards another. */
export function checkedPath(path: string): string {
  if (/\/\.{0,2}(\/|$)/.test(path)) throw new TypeError('an id in a path cannot be empty, "." or ".."');
  return path;
}

/** Reads the whole reply, so that one that breaks off is retried too. */
async function tryOnce({ fetch = globalThis.fetch }: Config, request: Request): Promise<Response> {
  const timeout = new AbortController();
  const timer = setTimeout(() => {
    timeout.abort(new DOMException('Entrega did not answer in time', 'TimeoutError'));
  }, tryTimeoutMs);
  try {
    const response = await fetch(new Request(request.clone(), { redirect: 'manual', signal: AbortSignal.any([request.signal, timeout.signal]) }));
    if (!response.ok) throw await errorOf(response);
    if (response.status === 204) return response;
    const body = await response.arrayBuffer();
    if (!response.headers.get('Content-Type')?.includes('json')) {
      throw new EntregaError(response.status, '', "the reply is not one of Entrega's; check the URL");
    }
    return new Response(body, response);
  } finally {
    clearTimeout(timer);
  }
}

async function sleep(ms: number, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  await new Promise<void>((resolve) => {
    const timer = setTimeout(end, ms);
    signal.addEventListener('abort', end);
    function end() {
      clearTimeout(timer);
      signal.removeEventListener('abort', end);
      resolve();
    }
  });
  signal.throwIfAborted();
}
