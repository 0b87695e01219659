import type { paths } from '../api/schema';
import ed25519Go from './snippets/ed25519.go.txt';
import ed25519Node from './snippets/ed25519.mjs.txt';
import ed25519Php from './snippets/ed25519.php.txt';
import ed25519Python from './snippets/ed25519.py.txt';
import hmacGo from './snippets/hmac.go.txt';
import hmacJava from './snippets/hmac.java.txt';
import hmacNode from './snippets/hmac.mjs.txt';
import hmacPhp from './snippets/hmac.php.txt';
import hmacPython from './snippets/hmac.py.txt';
import hmacRuby from './snippets/hmac.rb.txt';

// An HMAC's code comes from a template. A line that begins with @name is kept only if that condition holds, and
// @{name} stands for a value.

export type Signatures = paths['/webhook-endpoints/{id}/signatures']['get']['responses'][200]['content']['application/json']['data'];

/** What the code must know of a signature. */
export type Layout = Pick<Signatures['layouts'][number], 'header' | 'algorithm' | 'key' | 'content' | 'encoding' | 'separator'>;

/** The Standard Webhooks signature, which every request has whatever its endpoint adds. */
export const standard: Layout = { header: 'webhook-signature', algorithm: 'hmac-sha256', key: 'base64', content: '{id}.{timestamp}.{body}', encoding: 'base64', separator: ' ' };

export const signsTime = ({ content }: Layout): boolean => content.includes('{timestamp');

/** The headers in which a receiver finds the values that not every request has. Each is undefined if it is not sent. */
function carriersOf({ headerPrefix, deliveryIdHeader, fieldHeader }: Signatures) {
  const prefixed = headerPrefix !== 'none';
  return Object.entries({ '{deliveryId}': prefixed ? `${headerPrefix}-Delivery` : deliveryIdHeader, '{field}': prefixed ? `${headerPrefix}-Event` : fieldHeader });
}

/** The placeholders that a layout signs and that no header holds, so that a receiver cannot check it. */
export const unsentParts = ({ content }: Layout, sent: Signatures): string[] =>
  carriersOf(sent).filter(([placeholder, name]) => !name && content.includes(placeholder)).map(([placeholder]) => placeholder);

/** How a language writes the parts of what is signed. */
interface Language {
  template: string;
  header: (nameLiteral: string) => string;
  /** The request's time as RFC 3339. */
  time: string;
  timestamp?: string;
  plus?: string;
  /** Writes a character that is not printable ASCII. */
  escape: (character: string) => string;
  /** The character that would put a variable into a string. */
  interpolates?: string;
}

const hex = (code = 0, digits = 0) => code.toString(16).padStart(digits, '0');
const braced = (character: string) => `\\u{${hex(character.codePointAt(0))}}`;
const eightDigits = (character: string) => `\\U${hex(character.codePointAt(0), 8)}`;
const utf16Units = (character: string) => character.replace(/[^]/g, (unit) => `\\u${hex(unit.charCodeAt(0), 4)}`);

const languages: Record<string, Language> = {
  'Node.js': { template: hmacNode, header: (name) => `header(${name})`, time: 'new Date(timestamp * 1000).toISOString().replace(".000", "")', escape: braced },
  Python: { template: hmacPython, header: (name) => `header(${name})`, time: 'time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(int(timestamp)))', escape: eightDigits },
  Go: { template: hmacGo, header: (name) => `header.Get(${name})`, time: 'time.Unix(seconds, 0).UTC().Format(time.RFC3339)', escape: eightDigits },
  PHP: { template: hmacPhp, header: (name) => `$header(${name})`, time: "gmdate('Y-m-d\\TH:i:s\\Z', (int) $timestamp)", timestamp: '$timestamp', plus: '.', escape: braced, interpolates: '$' },
  Ruby: { template: hmacRuby, header: (name) => `header[${name}]`, time: 'Time.at(timestamp.to_i).utc.strftime("%FT%TZ")', escape: braced, interpolates: '#' },
  Java: { template: hmacJava, header: (name) => `headers.getOrDefault(${name}, "")`, time: 'java.time.Instant.ofEpochSecond(Long.parseLong(timestamp)).toString()', escape: utf16Units },
};

const namedEscapes: Partial<Record<string, string>> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** Quotes a text, which a tenant may have written, so that it is never code. */
function literal(text: string, { escape, interpolates }: Language): string {
  const quoted = (character: string) => {
    if (character === '"' || character === '\\' || character === interpolates) return `\\${character}`;
    return namedEscapes[character] ?? (/[ -~]/.test(character) ? character : escape(character));
  };
  return `"${text.replace(/[^]/gu, quoted)}"`;
}

/** Returns the expression for a part of a layout's content that does not hold the body. */
function expression(content: string, sent: Signatures, language: Language): string {
  const header = (name: string) => language.header(literal(name.toLowerCase(), language));
  const placeholders = new Map<string, string>([
    ['{id}', header('webhook-id')],
    ...carriersOf(sent).map(([placeholder, name]): [string, string] => [placeholder, header(name ?? '')]),
    ['{timestamp}', language.timestamp ?? 'timestamp'],
    ['{timestampRFC3339}', language.time],
  ]);
  const parts = content.split(/(\{\w+\})/).filter(Boolean);
  return parts.map((part) => placeholders.get(part) ?? literal(part, language)).join(` ${language.plus ?? '+'} `);
}

function fill(language: Language, layout: Layout, sent: Signatures): string {
  const [before = '', after = ''] = layout.content.split('{body}').map((part) => expression(part, sent, language));
  const [custom, decodes, base64] = [layout !== standard, layout.key === 'base64', layout.encoding === 'base64'];
  const conditions: Partial<Record<string, boolean>> = {
    standard: !custom,
    custom,
    timed: signsTime(layout),
    decodes,
    decodedKey: custom && decodes,
    rawKey: !decodes,
    base64: custom && base64,
    hex: !base64,
    usesBase64: decodes || base64,
    before: before !== '',
    after: after !== '',
  };
  const hash = layout.algorithm.replace('hmac-', '');
  const values: Partial<Record<string, string>> = {
    before, after, hash, upperHash: hash.toUpperCase(), encoding: layout.encoding, header: literal(layout.header.toLowerCase(), language),
  };
  return language.template
    .replace(/^@(\w+) ?(.*\n)/gm, (_, name: string, line: string) => (conditions[name] ? line : ''))
    .replace(/@\{(\w+)\}/g, (_, name: string) => values[name] ?? '');
}

/** The code, by language, that checks an HMAC whose layout has no unsent parts. */
export const hmacCode = (layout: Layout, sent: Signatures): [language: string, code: string][] =>
  Object.entries(languages).map(([name, language]) => [name, fill(language, layout, sent)]);

export const ed25519Code = Object.entries({ 'Node.js': ed25519Node, Python: ed25519Python, Go: ed25519Go, PHP: ed25519Php });
