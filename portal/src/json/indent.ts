import { skipSpace, tokenEnd } from './scan';

/** Deeper levels are not indented further: 10,000 of them would take 200 MB of spaces. */
const maxDepth = 24;

/** Lays JSON out over lines, changing only the white space between tokens. It stops soon after `maxLength` characters. */
export function indent(text: string, maxLength = Infinity): string {
  let out = '';
  let depth = 0;
  let justOpened = false;
  const newLine = () => '\n' + '  '.repeat(Math.max(0, Math.min(depth, maxDepth)));
  for (let at = skipSpace(text, 0); at < text.length && out.length <= maxLength; ) {
    const end = tokenEnd(text, at);
    const token = text.slice(at, end);
    const closes = token === '}' || token === ']';
    if (closes) depth--;
    if (closes !== justOpened) out += newLine();
    out += token === ':' ? ': ' : token === ',' ? token + newLine() : token;
    justOpened = token === '{' || token === '[';
    if (justOpened) depth++;
    at = skipSpace(text, end);
  }
  return out;
}
