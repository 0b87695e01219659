import { useRoute } from '../app/router';
import { useQuery, type QueryResult } from './useQuery';

export interface Page<T> {
  data: T[];
  nextCursor: string | null;
  hasMore: boolean;
}

export interface PageRequest {
  limit: number;
  cursor: string | undefined;
}

const maxEmptyPages = 4;

/** Loads the page of a list that the address names. Only the first page is polled. */
export function usePage<T>(
  key: unknown,
  load: (page: PageRequest, signal: AbortSignal) => Promise<Page<T>>,
  { pollMs = 0, limit = 25 } = {},
): QueryResult<Page<T>> {
  const cursor = useRoute().query.get('cursor') || undefined;
  const loadRows = async (signal: AbortSignal) => {
    let page = await load({ limit, cursor }, signal);
    // A search that runs out of time returns no rows, and a cursor to go on from.
    for (let empty = 1; empty < maxEmptyPages && page.data.length === 0 && page.hasMore && page.nextCursor; empty++) {
      page = await load({ limit, cursor: page.nextCursor }, signal);
    }
    return page;
  };
  return useQuery([key, cursor], loadRows, cursor ? 0 : pollMs);
}
