/**
 * Returns the text of each event's payload in a reply, where events lie at a depth of brackets.
 * JSON.parse would round large numbers, and Node.js 20 cannot ask it for the source.
 */
export function payloadTexts(reply: string, eventDepth: number): string[] {
  const texts: string[] = [];
  let depth = 0;
  let previous = '';
  let start = 0;
  for (const { 0: token, index } of reply.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]:,]/g)) {
    if (depth === eventDepth && token === ':' && previous === '"payload"') {
      start = index + 1;
    } else if (depth === eventDepth && start > 0 && (token === ',' || token === '}')) {
      texts.push(reply.slice(start, index).trim());
      start = 0;
    }
    if (token === '{' || token === '[') depth++;
    if (token === '}' || token === ']') depth--;
    previous = token;
  }
  return texts;
}
