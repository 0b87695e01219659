import { hasStatus } from './error';
import type { Page } from './usePage';

export const pageOf = <T>(rows: T[]): Page<T> => ({ data: rows, hasMore: false, nextCursor: null });

/** Turns a look-up by id into a search's result, which is empty if there is no such thing. */
export async function findOne<T>(lookUp: Promise<T>): Promise<Page<T>> {
  try {
    return pageOf([await lookUp]);
  } catch (error) {
    if (hasStatus(error, 404)) return pageOf([]);
    throw error;
  }
}
