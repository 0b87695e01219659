import type { Endpoint, EndpointChange, NewEndpoint } from '../api/types';
import { t } from '../i18n';
import { loginKeysOf, transformDraftOf, transformOf, type TransformDraft } from './shaping';
import { add } from './subscriptions';

export interface Header {
  name: string;
  value: string;
}

export interface OAuth2 {
  tokenURL: string;
  clientID: string;
  clientSecret: string;
  scopes: string;
  params: string;
}

export interface Tls {
  ca: string;
  certificate: string;
  key: string;
  systemRoots: boolean;
}

export interface Login {
  name: string;
  secret: string;
}

export interface Batch {
  enabled: boolean;
  maxEvents: string;
  maxBytes: string;
  maxWait: string;
}

/** Stored credentials cannot be read back, so the form keeps them, clears them (null) or replaces them whole. */
export type Replaceable<T> = 'keep' | null | T;

/** The endpoint form as it was typed. */
export interface Draft {
  url: string;
  name: string;
  tenant: string;
  allEvents: boolean;
  events: string[];
  /** Names that were typed where there is no catalogue, and not yet added. They count as chosen. */
  typedEvents: string[];
  filter: string;
  headers: Replaceable<Header[]>;
  oauth2: Replaceable<OAuth2>;
  tls: Replaceable<Tls>;
  login: Replaceable<Login>;
  transform: TransformDraft;
  batch: Batch;
  ordered: boolean;
  rateLimit: string;
  timeout: string;
  retry: string;
  autoDisable: string;
  maxConcurrency: string;
  externalId: string;
  secret: string;
  signingKeyType: 'HMAC' | 'Ed25519';
}

export interface SectionProps {
  draft: Draft;
  set: (changes: Partial<Draft>) => void;
  /** The endpoint that is being edited, if any. */
  endpoint: Endpoint | undefined;
  /** Returns the cause of a failed save, if it lies in this field. */
  errorOf: (key: string) => string | undefined;
}

export function draftOf(endpoint: Endpoint | undefined, tenant = ''): Draft {
  const allEvents = !endpoint || endpoint.events.join() === '*';
  const intervals = endpoint?.retry?.intervals;
  const batch = endpoint?.batch;
  return {
    url: endpoint?.url ?? '',
    name: endpoint?.name ?? '',
    tenant: endpoint?.tenant ?? tenant,
    allEvents,
    events: allEvents ? [] : endpoint.events,
    typedEvents: [],
    filter: endpoint?.filter ?? '',
    headers: endpoint?.headerNames.length ? 'keep' : null,
    oauth2: endpoint?.oauth2 ? 'keep' : null,
    tls: endpoint?.tls ? 'keep' : null,
    login: endpoint?.hasCredentials ? 'keep' : null,
    transform: transformDraftOf(endpoint?.transform),
    batch: { enabled: !!batch, maxEvents: String(batch?.maxEvents ?? ''), maxBytes: String(batch?.maxBytes ?? ''), maxWait: batch?.maxWait ?? '' },
    ordered: endpoint?.ordered ?? false,
    rateLimit: String(endpoint?.rateLimit?.perSecond ?? ''),
    timeout: endpoint?.timeout ?? '',
    retry: intervals ? intervals.join(', ') || '0' : '',
    autoDisable: String(endpoint?.autoDisable?.afterFailures ?? ''),
    maxConcurrency: String(endpoint?.maxConcurrency ?? ''),
    externalId: endpoint?.externalId ?? '',
    secret: '',
    signingKeyType: 'HMAC',
  };
}

/** Refuses in the API's own form, "key: cause", so that both kinds of error find their field the same way. */
function refuse(key: string, cause: string): never {
  throw new Error(`${key}: ${cause}`);
}

const text = (typed: string) => typed.trim() || null;
const words = (typed: string) => typed.split(/[\s,;]+/).filter(Boolean);

function wholeNumber(key: string, typed: string): number | undefined {
  if (!typed.trim()) return undefined;
  return /^\d{1,10}$/.test(typed.trim()) ? Number(typed) : refuse(key, t('form.error.number'));
}

function headersOf(rows: Header[]): Record<string, string> | null {
  const filled = rows.map(({ name, value }) => [name.trim().replace(/:$/, ''), value.trim()] as const).filter(([name, value]) => name || value);
  for (const [i, [name, value]] of filled.entries()) {
    if (!name || !value) refuse('headers', t('form.error.header'));
    if (filled.findIndex(([other]) => other.toLowerCase() === name.toLowerCase()) < i) refuse('headers', t('form.error.repeated', { name }));
  }
  return filled.length ? Object.fromEntries(filled) : null;
}

function paramsOf(typed: string): Record<string, string> {
  const pairs = typed.split('\n').filter((line) => line.trim()).map((line) => /^([^=]+)=(.*)$/.exec(line.trim()) ?? refuse('oauth2.params', t('form.error.params')));
  return Object.fromEntries(pairs.map(([, name = '', value = '']) => [name.trim(), value.trim()]));
}

function oauth2Of({ tokenURL, clientID, clientSecret, scopes, params }: OAuth2) {
  return { tokenURL: tokenURL.trim(), clientID: clientID.trim(), clientSecret: clientSecret.trim(), scopes: words(scopes), params: paramsOf(params) };
}

function tlsOf({ ca, certificate, key, systemRoots }: Tls) {
  return { ca: text(ca) ?? undefined, certificate: text(certificate) ?? undefined, key: text(key) ?? undefined, systemRoots };
}

function loginOf(url: string, { name, secret }: Login) {
  const [nameKey, secretKey] = loginKeysOf(url) ?? ['username', 'password'];
  return { [nameKey]: name, [secretKey]: secret };
}

function batchOf({ enabled, maxEvents, maxBytes, maxWait }: Batch) {
  return enabled ? { maxEvents: wholeNumber('batch.maxEvents', maxEvents), maxBytes: wholeNumber('batch.maxBytes', maxBytes), maxWait: text(maxWait) ?? undefined } : null;
}

/** Returns a group of settings with one of them changed, or null if that leaves it empty. */
function merged<T extends object>(group: T): T | null {
  return Object.values(group).some((value) => value !== undefined) ? group : null;
}

function settingsOf(draft: Draft, endpoint: Endpoint | undefined) {
  const replacement = <T, Body>(value: Replaceable<T>, convert: (value: T) => Body) => (value === 'keep' ? undefined : value === null ? null : convert(value));
  const perSecond = wholeNumber('rateLimit', draft.rateLimit);
  const events = draft.typedEvents.reduce(add, draft.events);
  const gaps = draft.retry.trim();
  return {
    url: text(draft.url) ?? refuse('url', t('form.error.url')),
    name: draft.name.trim(),
    events: draft.allEvents ? ['*'] : events.length ? events : refuse('events', t('form.error.events')),
    filter: text(draft.filter),
    headers: replacement(draft.headers, headersOf),
    oauth2: replacement(draft.oauth2, oauth2Of),
    tls: replacement(draft.tls, tlsOf),
    credentials: replacement(draft.login, (login) => loginOf(draft.url, login)),
    transform: transformOf(draft.transform),
    batch: batchOf(draft.batch),
    ordered: draft.ordered,
    rateLimit: perSecond === undefined ? null : { perSecond },
    timeout: text(draft.timeout),
    retry: merged({ ...endpoint?.retry, intervals: gaps === '0' ? [] : gaps ? words(gaps) : undefined }),
    autoDisable: merged({ ...endpoint?.autoDisable, afterFailures: wholeNumber('autoDisable', draft.autoDisable) }),
    maxConcurrency: wholeNumber('maxConcurrency', draft.maxConcurrency) ?? null,
    externalId: text(draft.externalId),
  } satisfies EndpointChange;
}

/** Returns only what was changed, since the caller may not be allowed to set the rest. */
export function changeOf(draft: Draft, endpoint: Endpoint): EndpointChange {
  const before: Record<string, unknown> = settingsOf(draftOf(endpoint), endpoint);
  return Object.fromEntries(Object.entries(settingsOf(draft, endpoint)).filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(before[key])));
}

export function newEndpointOf(draft: Draft): NewEndpoint {
  const { url, name, ...settings } = settingsOf(draft, undefined);
  const asymmetric = draft.signingKeyType === 'Ed25519';
  const optional = { ...settings, tenant: text(draft.tenant), secret: asymmetric ? null : text(draft.secret), signingKeyType: asymmetric && draft.signingKeyType };
  // Without a name, the endpoint would be listed under its generated object name.
  const host = URL.canParse(url) ? new URL(url).host.slice(0, 200) : undefined;
  return { url, name: name || host, ...Object.fromEntries(Object.entries(optional).filter(([, value]) => value)) };
}
