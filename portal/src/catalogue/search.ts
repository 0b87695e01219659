import type { EventType } from '../api/types';

export const fold = (text: string) => text.normalize('NFD').replace(/\p{M}/gu, '').toLowerCase();

/** The types that hold every word, or that fit it if it is a pattern such as order.*. Case and accents do not count. */
export function matching(types: EventType[], search = ''): EventType[] {
  const words = fold(search).split(/\s+/);
  return types.filter(({ field, description }) => {
    const text = fold(`${field} ${description}`);
    return words.every((word) => (word.endsWith('*') ? text.startsWith(word.slice(0, -1)) : text.includes(word)));
  });
}
