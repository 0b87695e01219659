/** The request is forged, changed or old. A key that cannot be used is a TypeError instead. */
export class VerificationError extends Error {
  override name = 'VerificationError';
}

type RequestHeaders = Iterable<[string, string]> | Record<string, string | string[] | undefined>;

const toleranceMs = 5 * 60_000;
const utf8 = (text: string) => new TextEncoder().encode(text);

/** Takes only what the dispatcher does: padded base64, in which line breaks do not count. */
function fromBase64(text: string): Uint8Array<ArrayBuffer> | undefined {
  const joined = text.replace(/[\r\n]/g, '');
  if (joined.length % 4 !== 0 || !/^[A-Za-z0-9+/]+={0,2}$/.test(joined)) return undefined;
  return Uint8Array.from(atob(joined), (character) => character.charCodeAt(0));
}

/** The key chooses the algorithm. If the request did, anyone could use a public key as an HMAC's secret. */
async function importKey(key: string): Promise<[version: string, key: CryptoKey]> {
  if (!key) throw new TypeError('the secret is empty');
  if (key.trim().startsWith('whpk_')) {
    const decoded = fromBase64(key.trim().slice('whpk_'.length));
    if (decoded?.length !== 32) throw new TypeError('a public key is whpk_ and 32 bytes in base64');
    return ['v1a,', await crypto.subtle.importKey('raw', decoded, 'Ed25519', false, ['verify'])];
  }
  const secret = (key.startsWith('whsec_') ? fromBase64(key.slice('whsec_'.length)) : undefined) ?? utf8(key);
  return ['v1,', await crypto.subtle.importKey('raw', secret, { name: 'HMAC', hash: 'SHA-256' }, false, ['verify'])];
}

/**
 * Rejects unless a webhook's signature fits its raw body, and was made within five minutes of its arrival.
 * The key is the endpoint's secret, or with Ed25519 its public key, which begins with `whpk_`.
 */
export async function verify(key: string, headers: RequestHeaders, body: string | Uint8Array | ArrayBuffer, arrived = new Date()): Promise<void> {
  const [version, imported] = await importKey(key);
  if (typeof body !== 'string' && !('byteLength' in body)) throw new TypeError('the body must be the raw one, not parsed JSON');
  const entries = Symbol.iterator in headers ? [...headers] : Object.entries(headers);
  const header = (name: string) => String(entries.find(([found]) => found.toLowerCase() === name)?.[1] ?? '');
  const id = header('webhook-id');
  const timestamp = header('webhook-timestamp');
  if (!id || !/^\d+$/.test(timestamp)) throw new VerificationError('the request needs the headers webhook-id and webhook-timestamp');
  if (!(Math.abs(arrived.getTime() - Number(timestamp) * 1000) <= toleranceMs)) {
    throw new VerificationError("the request's timestamp is more than five minutes off");
  }
  const signed = await new Blob([`${id}.${timestamp}.`, typeof body === 'string' ? body : new Uint8Array(body)]).arrayBuffer();
  // During a rotation there is one for each secret.
  for (const item of header('webhook-signature').split(' ')) {
    const signature = item.startsWith(version) && fromBase64(item.slice(version.length));
    if (signature && (await crypto.subtle.verify(imported.algorithm, imported, signature, signed))) return;
  }
  throw new VerificationError('no signature matches');
}
