import type { SentRequest } from '../api/deliveries';

/** These would act on a terminal when pasted, or disguise what the command does. */
const controls = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/** Linux takes 128 KiB in one argument, and a character may have three bytes. */
const maxArgumentLength = 40_000;

const isPlain = (text: string) => text.search(controls) < 0;
const quote = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;
const octal = (text: string) => Array.from(new TextEncoder().encode(text), (byte) => `\\${byte.toString(8).padStart(3, '0')}`).join('');

/** Returns a command that prints a text exactly. Shells have printf built in, so its length has no limit. */
const printing = (text: string) => `printf ${quote(text.replace(/[\\%]/g, '$&$&').replace(controls, octal).replace(/^-/, octal))}`;

const word = (text: string) => (isPlain(text) ? quote(text) : `"$(${printing(text)})"`);

/** Returns a command for a POSIX shell that sends a request again, byte for byte. */
export function curlCommand({ url, headers, body }: SentRequest): string {
  const inline = isPlain(body) && body.length <= maxArgumentLength;
  const lines = [
    `curl --globoff --path-as-is ${word(url)}`,
    // curl works the length out, and takes "Name;" for a header with no value.
    ...Object.entries(headers).filter(([name]) => name !== 'Content-Length').map(([name, value]) => `-H ${word(value ? `${name}: ${value}` : `${name};`)}`),
    inline ? `--data-raw ${quote(body)}` : '--data-binary @-',
  ];
  return (inline ? '' : `${printing(body)} |\n`) + lines.join(' \\\n  ');
}
