import { membersOf } from '../json/scan';
import { api, body } from './client';
import type { EventSummary, EventWithPayload } from './types';

export async function getEvent(id: string, signal?: AbortSignal): Promise<EventWithPayload> {
  const text = await body(api.GET('/events/{id}', { params: { path: { id } }, parseAs: 'text', signal }));
  const { data } = JSON.parse(text) as { data: EventSummary };
  return { ...data, payload: membersOf(membersOf(text).get('data')).get('payload') ?? 'null' };
}

/** Returns the id in a search, if the search is an id with that prefix. */
export function idIn(prefix: 'evt' | 'whd' | 'whe', search = ''): string | undefined {
  return new RegExp(`^${prefix}_[0-9a-z]{26}$`, 'i').test(search) ? `${prefix}_${search.slice(4).toUpperCase()}` : undefined;
}
