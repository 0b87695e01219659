import { hasStatus } from './error';
import type { Page } from './usePage';

export const pageOf = <T>(rows: T[]): Page<T> => ({ data: rows, hasMore: false, nextCursor: null });

async function emptyOn<T>(status: number, search: Promise<Page<T>>): Promise<Page<T>> {
  try {
    return await search;
  } catch (error) {
    if (hasStatus(error, status)) return pageOf([]);
    throw error;
  }
}

/** Turns a look-up by id into a search's result, which is empty if there is no such thing. */
export const findOne = <T>(lookUp: Promise<T>): Promise<Page<T>> => emptyOn(404, lookUp.then((found) => pageOf([found])));

/** A text that the API refuses, such as one too long for a tag, finds nothing. */
export const unlessRefused = <T>(search: Promise<Page<T>>): Promise<Page<T>> => emptyOn(422, search);
