import type { Endpoint, EndpointChange, NewEndpoint } from '../api/types';
import { credentialDraftOf, credentialsOf, type CredentialDraft } from './credentialDraft';
import { refuse } from './fieldError';
import { transformDraftOf, transformOf, type TransformDraft } from './shaping';
import { add } from './subscriptions';
import { same, text, words } from './typed';

export interface Batch {
  enabled: boolean;
  maxEvents: string;
  maxBytes: string;
  maxWait: string;
}

export const locks = ['filter', 'transform', 'signatures'] as const;
export type Lock = (typeof locks)[number];

/** The endpoint form as it was typed. */
export interface Draft extends CredentialDraft {
  url: string;
  name: string;
  tenant: string;
  allEvents: boolean;
  events: string[];
  /** Names that were typed and not yet added. They count as chosen. */
  typedEvents: string[];
  /** Typed text that may be a name or a search, so that the user must say which. */
  unclearEvent: string;
  /** The patterns that gave way to their types when one of those was unticked. */
  splitPatterns: string[];
  filter: string;
  transform: TransformDraft;
  batch: Batch;
  locked: Lock[];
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
    unclearEvent: '',
    splitPatterns: [],
    filter: endpoint?.filter ?? '',
    ...credentialDraftOf(endpoint),
    transform: transformDraftOf(endpoint?.transform),
    batch: { enabled: !!batch, maxEvents: String(batch?.maxEvents ?? ''), maxBytes: String(batch?.maxBytes ?? ''), maxWait: batch?.maxWait ?? '' },
    locked: locks.filter((name) => endpoint?.locked.includes(name)),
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

function wholeNumber(key: string, typed: string): number | undefined {
  if (!typed.trim()) return undefined;
  return /^\d{1,10}$/.test(typed.trim()) ? Number(typed) : refuse(key, { code: 'not_a_number' });
}

function batchOf({ enabled, maxEvents, maxBytes, maxWait }: Batch) {
  return enabled ? { maxEvents: wholeNumber('batch.maxEvents', maxEvents), maxBytes: wholeNumber('batch.maxBytes', maxBytes), maxWait: text(maxWait) ?? undefined } : null;
}

/** Returns a group of settings with one of them changed, or null if that leaves it empty. */
function merged<T extends object>(group: T): T | null {
  return Object.values(group).some((value) => value !== undefined) ? group : null;
}

export const eventsOf = (draft: Draft): string[] => (draft.allEvents ? ['*'] : draft.typedEvents.reduce(add, draft.events));

function settingsOf(draft: Draft, endpoint: Endpoint | undefined) {
  if (draft.unclearEvent) refuse('events', { code: 'unclear' }, draft.unclearEvent);
  const perSecond = wholeNumber('rateLimit', draft.rateLimit);
  const events = eventsOf(draft);
  const gaps = draft.retry.trim();
  return {
    url: text(draft.url) ?? refuse('url', { code: 'required' }),
    name: draft.name.trim(),
    events: events.length ? events : refuse('events', { code: 'required' }),
    filter: text(draft.filter),
    ...credentialsOf(draft, draft.url, endpoint),
    transform: transformOf(draft.transform),
    batch: batchOf(draft.batch),
    locked: draft.locked.length ? draft.locked : null,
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
  const changed = Object.entries(settingsOf(draft, endpoint)).filter(([key, value]) => !same(value, before[key]));
  return Object.fromEntries(changed);
}

export function newEndpointOf(draft: Draft): NewEndpoint {
  const { url, ...settings } = settingsOf(draft, undefined);
  const asymmetric = draft.signingKeyType === 'Ed25519';
  const optional = { ...settings, tenant: text(draft.tenant), secret: asymmetric ? null : text(draft.secret), signingKeyType: asymmetric && draft.signingKeyType };
  return { url, ...Object.fromEntries(Object.entries(optional).filter(([, value]) => value)) };
}
