import { ApiError, describe, type Fault } from '../api/error';
import { language, translateCode } from '../i18n';

/** The form's fields by REST's keys, each before the one that contains it. */
const fields = [
  'oauth2.tokenURL', 'oauth2.clientID', 'oauth2.clientSecret', 'oauth2.scopes', 'oauth2.params', 'tls.ca', 'tls.certificate', 'tls.key',
  'transform.body', 'transform.contentType', 'transform.headers', 'batch.maxEvents', 'batch.maxBytes', 'batch.maxWait', 'transform', 'batch', 'credentials',
  'url', 'name', 'tenant', 'events', 'filter', 'headers', 'oauth2', 'tls', 'rateLimit', 'timeout', 'retry', 'autoDisable', 'maxConcurrency',
  'externalId', 'secret',
];

/** Refuses a value in the API's own form, so that both kinds of refusal find their field and their words the same way. */
export function refuse(field: string, fault: Omit<Fault, 'field'> = {}, detail = ''): never {
  throw new ApiError(422, `${field}: ${detail}`, { field, ...fault });
}

export interface FieldError {
  field: string;
  cause: string;
}

/** Finds the field that a refusal is about, and words it by its code, or else by the field's rule. */
export function fieldErrorOf(error: Error | undefined, team: boolean): FieldError | undefined {
  if (!(error instanceof ApiError)) return undefined;
  const { field: path = '', code, limit } = error.fault;
  const field = fields.find((name) => path === name || path.startsWith(`${name}.`) || path.startsWith(`${name}[`));
  if (!field) return undefined;
  const detail = error.message.slice(path.length + 2);
  const values: Partial<Record<string, string>> = { detail, limit: limit?.toLocaleString(language.value) };
  const keys = code ? [`refusal.${code}.${field}`, `refusal.${code}`] : [`rule.${field}`];
  const words = keys.map(translateCode).find(Boolean)?.replace(/\{(\w+)\}/g, (_, name: string) => values[name] ?? '') ?? detail;
  // A header's refusal begins with its name. The team is also told which of the dispatcher's flags would allow a URL.
  const header = /\bheaders\.(.+)/.exec(path)?.[1];
  return { field, cause: `${header ? `${header}: ` : ''}${words}${team && code === 'destination_refused' ? ` (${detail})` : ''}` };
}

/** Words a failed save that no field is to blame for. The team gets the API's words too, since they may name what to repair. */
export function describeFailure(error: Error, team: boolean): string {
  const words = error instanceof ApiError && translateCode(error.unanswered ? 'save.unanswered' : `save.${error.status}`);
  if (!words) return describe(error);
  return team && error.message ? `${words} (${error.message})` : words;
}
