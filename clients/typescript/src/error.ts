import type { components } from './schema.js';

/** A reply that is not 2xx, or not one of Entrega's. */
export class EntregaError extends Error {
  override name = 'EntregaError';
  /** The key or parameter at fault, if any. */
  field?: string;
  /** What is wrong with the field, such as `too_long`. */
  code?: string;
  /** Set for a code that begins with `too_`. */
  limit?: number;

  constructor(
    readonly status: number,
    /** Entrega's name for the cause, such as `invalid` or `conflict`. Empty if something else answered, such as a proxy. */
    readonly type: string,
    message: string,
    /** The wait that the reply asked for, or 0. */
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

export async function errorOf(response: Response): Promise<EntregaError> {
  const reply = (await response.json().catch(() => null)) as Partial<components['schemas']['ErrorReply']> | null;
  const retryAfter = response.headers.get('Retry-After') ?? '0';
  const waitMs = /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now();
  const { type = '', message = `HTTP ${response.status}`, field, code, limit } = reply?.error ?? {};
  return Object.assign(new EntregaError(response.status, type, message, waitMs > 0 ? waitMs : 0), { field, code, limit });
}
