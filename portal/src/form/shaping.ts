import type { Endpoint, Transform } from '../api/types';

/** `unset` is no transform, and so the namespace's default if it has one. `original` is the empty transform. */
const formats = ['unset', 'original', 'slack', 'standard', 'cloudevents', 'joinotify', 'custom'] as const;

/** A transform as it was typed. Each line of `headers` is a name, a colon and an expression. */
export interface TransformDraft {
  format: (typeof formats)[number];
  body: string;
  contentType: string;
  headers: string;
}

type Format = TransformDraft['format'];

export function formatOf(transform: Endpoint['transform'] | undefined): Format {
  if (!transform) return 'unset';
  return transform.preset ?? (Object.keys(transform).length > 0 ? 'custom' : 'original');
}

/** The formats to choose from, each with the one whose name it has. Without a default, `unset` and `original` send the same, so only one is offered. */
export function formatChoices(chosen: Format, hasDefault: boolean): [value: Format, named: Format][] {
  if (hasDefault) return formats.map((format) => [format, format]);
  const needless = chosen === 'original' ? 'unset' : 'original';
  return formats.filter((format) => format !== needless).map((format) => [format, format === 'unset' ? 'original' : format]);
}

export function transformDraftOf(transform: Endpoint['transform'] | undefined): TransformDraft {
  // An expression may have several lines, and those after its first are indented.
  const headers = Object.entries(transform?.headers ?? {}).map(([name, source]) => `${name}: ${source.replaceAll('\n', '\n ')}`);
  return { format: formatOf(transform), body: transform?.body ?? '', contentType: transform?.contentType ?? '', headers: headers.join('\n') };
}

/** Leaves it to the API to refuse a line without a colon, whose expression is then empty. */
function headersOf(typed: string): Record<string, string> | undefined {
  const lines = typed.trim().split(/\n(?=\S)/).filter(Boolean).map((line) => line.split(/:(.*)/s));
  return lines.length ? Object.fromEntries(lines.map(([name = '', source = '']) => [name.trim(), source.replaceAll('\n ', '\n').trim()])) : undefined;
}

export function transformOf({ format, body, contentType, headers }: TransformDraft): Transform | null {
  if (format === 'unset') return null;
  if (format === 'original') return {};
  const shape = format === 'custom' ? { body: body.trim() || undefined, contentType: contentType.trim() || undefined } : { preset: format };
  return { ...shape, headers: headersOf(headers) };
}

/** Which pair of credentials a URL's broker takes, if it is a broker's. */
export function loginKeysOf(url: string) {
  const scheme = /^\s*(kafka|nats|amqp|sqs|s3)/i.exec(url)?.[1]?.toLowerCase();
  if (!scheme) return undefined;
  return scheme === 'sqs' || scheme === 's3' ? (['accessKeyID', 'secretAccessKey'] as const) : (['username', 'password'] as const);
}
