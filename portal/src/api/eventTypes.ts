import { minute } from '../i18n/format';
import { itemsOf, membersOf } from '../json/scan';
import { api, body } from './client';
import type { EventType } from './types';
import type { Page } from './usePage';
import { useQuery, type QueryResult } from './useQuery';

const unlessNull = (json: string | undefined) => (json === 'null' ? undefined : json);

async function loadAll(): Promise<EventType[]> {
  const types: EventType[] = [];
  let cursor: string | undefined;
  do {
    const text = await body(api.GET('/event-types', { params: { query: { limit: 1000, cursor } }, parseAs: 'text' }));
    const page = JSON.parse(text) as Page<EventType>;
    const texts = itemsOf(membersOf(text).get('data'));
    for (const [i, type] of page.data.entries()) {
      const members = membersOf(texts[i]);
      types.push({ ...type, schema: unlessNull(members.get('schema')), example: unlessNull(members.get('example')) });
    }
    cursor = (page.hasMore && page.nextCursor) || undefined;
  } while (cursor);
  return types;
}

let cached: { types: Promise<EventType[]>; at: number } | undefined;

function loadCached(): Promise<EventType[]> {
  if (!cached || performance.now() - cached.at > minute) {
    cached = { types: loadAll(), at: performance.now() };
    cached.types.catch(() => (cached = undefined));
  }
  return cached.types;
}

/** The whole catalogue. Many screens need it and it seldom changes, so they share one copy for a minute. */
export const useEventTypes = (): QueryResult<EventType[]> => useQuery('event-types', loadCached);
