import createClient from 'openapi-fetch';
import { checkedToken, expireToken } from '../app/credential';
import { noteServerTime } from './clock';
import { ApiError, type Fault } from './error';
import { holdBack, takeTurn } from './pace';
import type { paths } from './schema';
import { refreshAll } from './useQuery';

const maxRateLimitRetries = 2;
const maxSilentWaitSeconds = 2;

interface Refusal {
  error?: Fault & { message?: string; returnUrl?: string };
}

const scheme = 'Bearer ';

/** Returns the header for a request that names its own token, in place of the session's. */
export const bearing = (token: string) => ({ Authorization: scheme + encodeURI(token) });

/** Sends a request with the session's token, unless it names its own. */
async function send(request: Request): Promise<Response> {
  const named = request.headers.get('Authorization');
  const token = named ? decodeURI(named.slice(scheme.length)) : await checkedToken();
  if (!token) throw new ApiError(401, '');
  request.headers.set('Authorization', bearing(token).Authorization);
  return exchange(request, token);
}

/** Returns a successful response, and throws an ApiError for any other. */
async function exchange(request: Request, token?: string): Promise<Response> {
  for (let retries = 0; ; retries++) {
    await takeTurn();
    const response = await fetch(request.clone(), { cache: 'no-store' }).catch(() => {
      throw new ApiError(0, '');
    });
    noteServerTime(response);
    if (response.ok) return response;
    // A proxy in between may answer with something other than JSON.
    const { error } = (await response.json().catch(() => ({}))) as Refusal;
    // A long wait comes from the quota of one action, such as tests. It is reported, and holds nothing else back.
    const waitSeconds = Number(response.headers.get('Retry-After')) || 1;
    if (response.status === 429 && waitSeconds <= maxSilentWaitSeconds) {
      holdBack(waitSeconds * 1000);
      if (retries < maxRateLimitRetries) continue;
    }
    if (response.status === 401 && token) expireToken(token, error?.returnUrl);
    // The page offered what the caller may not do, so what it knows of the caller is out of date, as after a suspension.
    if (response.status === 403 && request.method !== 'GET') refreshAll();
    throw new ApiError(response.status, error?.message ?? '', error);
  }
}

const baseUrl = new URL('..', location.href).href.replace(/\/$/, '');

/** The REST API, which is served one level above the page. */
export const api = createClient<paths>({ baseUrl, fetch: send });

/** The same for the steps of signing in, which take no token. */
export const anonymousApi = createClient<paths>({ baseUrl, fetch: (request) => exchange(request) });

/** Returns a reply's body. */
export async function body<T>(call: Promise<{ data?: T }>): Promise<T> {
  const { data } = await call;
  if (data === undefined) throw new ApiError(0, '');
  return data;
}

/** Returns what a reply holds under `data`. */
export async function data<T>(call: Promise<{ data?: { data: T } }>): Promise<T> {
  return (await body(call)).data;
}

/** Returns an Idempotency-Key. randomUUID would need HTTPS, which a port-forward or a private network may lack. */
export const newIdempotencyKey = (): string => crypto.getRandomValues(new BigUint64Array(2)).join('-');
