export const text = (typed: string) => typed.trim() || null;

export const words = (typed: string) => typed.split(/[\s,;]+/).filter(Boolean);

/** Lists of names, such as events and scopes, are sets. Retry intervals are the exception. */
const withSortedNames = (key: string, value: unknown): unknown =>
  key !== 'intervals' && Array.isArray(value) && value.every((item) => typeof item === 'string') ? value.toSorted() : value;

/** Whether two parts of a draft, or of a request, say the same. */
export const same = (a: unknown, b: unknown): boolean => JSON.stringify(a, withSortedNames) === JSON.stringify(b, withSortedNames);
