export { Entrega, type CallOptions, type NewEvent, type StoredEvent } from './client.js';
export { EntregaError } from './error.js';
export type { Config } from './request.js';
export type { components, operations, paths } from './schema.js';
export { VerificationError, verify } from './verify.js';
