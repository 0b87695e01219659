import type { Endpoint } from '../api/types';
import { blanksOf, credentialKeys, type Header } from './credentialDraft';
import { draftOf, type Draft } from './draft';
import { same } from './typed';

const isGroup = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null && !Array.isArray(value);

/** Takes the stored value wherever the user has left theirs as it was in all of the earlier versions. */
function merge(mine: unknown, stored: unknown, earlier: unknown[]): unknown {
  if (earlier.every((value) => same(value, mine))) return stored;
  if (!isGroup(mine) || !isGroup(stored) || !earlier.every(isGroup)) return mine;
  return Object.fromEntries(Object.keys(mine).map((key) => [key, merge(mine[key], stored[key], earlier.map((group) => group[key]))]));
}

/** Applies to the user's list what has been added to the stored one, and removed from it. */
function mergeNames(mine: string[], stored: string[], earlier: string[][]): string[] {
  const [before = []] = earlier;
  const isMine = (name: string) => earlier.some((names) => names.includes(name) !== mine.includes(name));
  return [...new Set([...before, ...stored, ...mine])].filter((name) => (isMine(name) ? mine : stored).includes(name));
}

/** Adds a row for each header that is new, and drops the untouched row of each that is gone. */
function mergeHeaders(rows: Header[], stored: string[], known: string[]): Header[] {
  const has = (names: string[], name: string) => names.some((other) => other.toLowerCase() === name.toLowerCase());
  const added = stored.filter((name) => !has([...known, ...rows.map((row) => row.name)], name));
  return [...rows.filter(({ name, value }) => value || has(stored, name) || !has(known, name)), ...added.map((name) => ({ name, value: '' }))];
}

/**
 * Moves a draft from the endpoint that it was made for to a newer version. What the user has changed stays, and so does
 * what they have changed back since one of the unconfirmed saves.
 */
export function rebase(draft: Draft, base: Endpoint, fresh: Endpoint, unconfirmed: Draft[]): Draft {
  const [earlier, stored] = [[draftOf(base), ...unconfirmed], draftOf(fresh)];
  const next = { ...(merge(draft, stored, earlier) as Draft) };
  if (![draft, stored, ...earlier].some(({ allEvents }) => allEvents)) {
    next.events = mergeNames(draft.events, stored.events, earlier.map(({ events }) => events));
  } else if (!same([next.allEvents, next.events], [stored.allEvents, stored.events])) {
    Object.assign(next, { allEvents: draft.allEvents, events: draft.events });
  }
  for (const key of credentialKeys) {
    if (next[key] === 'keep') Object.assign(next, { [key]: stored[key] });
    if (isGroup(next[key]) && unconfirmed.length === 0) Object.assign(next, { [key]: merge(next[key], blanksOf(fresh)[key], [blanksOf(base)[key]]) });
  }
  if (Array.isArray(next.headers)) {
    const tried = unconfirmed.flatMap(({ headers }) => (Array.isArray(headers) ? headers.map(({ name }) => name) : []));
    next.headers = mergeHeaders(next.headers, fresh.headerNames, [...base.headerNames, ...tried]);
  }
  return next;
}
