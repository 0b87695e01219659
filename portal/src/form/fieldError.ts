import { describe } from '../api/error';

const fields = [
  'oauth2.tokenURL', 'oauth2.clientID', 'oauth2.clientSecret', 'oauth2.scopes', 'oauth2.params', 'tls.ca', 'tls.certificate', 'tls.key',
  'transform.body', 'transform.contentType', 'transform.headers', 'batch.maxEvents', 'batch.maxBytes', 'batch.maxWait', 'transform', 'batch', 'credentials',
  'url', 'name', 'tenant', 'events', 'filter', 'headers', 'oauth2', 'tls', 'rateLimit', 'timeout', 'retry', 'autoDisable', 'maxConcurrency',
  'externalId', 'secret',
];

export interface FieldError {
  field: string;
  cause: string;
}

/** Finds the field that an error of the form "key: cause" is about. A key below a field stays in the cause. */
export function fieldErrorOf(error: Error | undefined): FieldError | undefined {
  const message = error ? describe(error) : '';
  const field = fields.find((name) => message.startsWith(name) && /^[:.[]/.test(message.slice(name.length)));
  if (!field) return undefined;
  const cause = message.slice(field.length + 2);
  return { field, cause: message.startsWith(`${field}: `) ? cause.charAt(0).toUpperCase() + cause.slice(1) : message };
}
