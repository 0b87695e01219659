// JSON.parse rounds large numbers, drops repeated keys and forgets escapes. These functions work on the text,
// and never turn a value into anything else. They expect valid JSON, and end on any input.

const isSpace = (char: string) => char === ' ' || char === '\n' || char === '\r' || char === '\t';
const isPunctuation = (char: string) => '{}[],:'.includes(char);

export function skipSpace(text: string, start: number): number {
  let at = start;
  while (isSpace(text.charAt(at))) at++;
  return at;
}

/** Returns the end of the string, number, literal or punctuation mark at `start`. */
export function tokenEnd(text: string, start: number): number {
  let at = start + 1;
  if (text[start] === '"') {
    while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
    return at + 1;
  }
  if (isPunctuation(text.charAt(start))) return at;
  while (at < text.length && !isPunctuation(text.charAt(at)) && !isSpace(text.charAt(at))) at++;
  return at;
}

function valueEnd(text: string, start: number): number {
  let depth = 0;
  let at = start;
  do {
    at = skipSpace(text, at);
    if (text[at] === '{' || text[at] === '[') depth++;
    if (text[at] === '}' || text[at] === ']') depth--;
    at = tokenEnd(text, at);
  } while (depth > 0 && at < text.length);
  return at;
}

/** Returns the text of each item of an array, or of each key and value of an object in turn. */
function children(text: string, opening: '[' | '{'): string[] {
  const found: string[] = [];
  let at = skipSpace(text, 0);
  if (text[at] !== opening) return found;
  for (;;) {
    at = skipSpace(text, at + 1);
    if (at >= text.length || text[at] === ']' || text[at] === '}') return found;
    const end = valueEnd(text, at);
    found.push(text.slice(at, end));
    at = skipSpace(text, end);
  }
}

/** Returns the text of each item of an array; none for another value. */
export const itemsOf = (text = ''): string[] => children(text, '[');

/** Returns the text of each member of an object by its key; none for another value. */
export function membersOf(text = ''): Map<string, string> {
  const parts = children(text, '{');
  const members = new Map<string, string>();
  for (let i = 0; i < parts.length; i += 2) members.set(stringOf(parts[i]) ?? '', parts[i + 1] ?? '');
  return members;
}

/** Returns the value of a JSON string; nothing for another value. */
export const stringOf = (text = ''): string | undefined => (text.startsWith('"') ? (JSON.parse(text) as string) : undefined);

export function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
