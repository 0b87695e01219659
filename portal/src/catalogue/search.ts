import type { EventType } from '../api/types';

const fold = (text: string) => text.normalize('NFD').replace(/\p{M}/gu, '').toLowerCase();

/** The types that hold every word. Case and accents do not count. */
export function matching(types: EventType[], search = ''): EventType[] {
  const words = fold(search).split(/\s+/);
  return types.filter(({ field, description }) => {
    const text = fold(`${field} ${description}`);
    return words.every((word) => text.includes(word));
  });
}
