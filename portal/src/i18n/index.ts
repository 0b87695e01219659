import failureMessages from '../../../dispatcher/internal/mailer/failures.json';
import { Store } from '../app/store';
import type { Message, Messages } from './message';
import { activityMessages } from './messages/activity';
import { catalogueMessages } from './messages/catalogue';
import { commonMessages } from './messages/common';
import { consoleMessages } from './messages/console';
import { diagnosisMessages } from './messages/diagnosis';
import { endpointMessages } from './messages/endpoints';
import { formMessages } from './messages/form';
import { historyMessages } from './messages/history';
import { recoveryMessages } from './messages/recovery';
import { refusalMessages } from './messages/refusals';
import { shapingMessages } from './messages/shaping';
import { signInMessages } from './messages/signIn';
import { signingMessages } from './messages/signing';

const messages = {
  ...activityMessages,
  ...catalogueMessages,
  ...commonMessages,
  ...consoleMessages,
  ...diagnosisMessages,
  ...endpointMessages,
  // Mail has the same words. The mailer's tests check that each has all three languages.
  ...(failureMessages as unknown as Record<keyof typeof failureMessages, Message>),
  ...formMessages,
  ...historyMessages,
  ...recoveryMessages,
  ...refusalMessages,
  ...shapingMessages,
  ...signInMessages,
  ...signingMessages,
};

export type MessageKey = keyof typeof messages;

type Placeholders<Text> = Text extends `${string}{${infer Name}}${infer Rest}` ? Name | Placeholders<Rest> : never;

type PluralCount<Text> = Text extends `${string} | ${string}` ? 'count' : never;

// Every language's placeholders count, so a misspelt one in a translation does not compile.
type Names<Key extends MessageKey> = Placeholders<(typeof messages)[Key][number]> | PluralCount<(typeof messages)[Key][number]>;

type Values<Key extends MessageKey> = [Names<Key>] extends [never] ? [] : [Record<Names<Key>, string | number>];

/** The key of a message that has no placeholders. */
export type PlainKey = { [Key in MessageKey]: Values<Key> extends [] ? Key : never }[MessageKey];

export const languages = {
  en: { name: 'English', position: 0 },
  'pt-BR': { name: 'Português', position: 1 },
  es: { name: 'Español', position: 2 },
} as const;

export type Language = keyof typeof languages;

export const language = new Store<Language>('en');

/** Returns the first wanted language that there are messages for, whatever its region or case. */
export function matchLanguage(wanted: readonly string[]): Language {
  const base = (tag: string) => tag.toLowerCase().split(/[-_]/)[0];
  const known = Object.keys(languages) as Language[];
  return wanted.flatMap((tag) => known.filter((candidate) => base(candidate) === base(tag)))[0] ?? 'en';
}

/** Translates a code from the API. A newer dispatcher may send one that this page does not know. */
export function translateCode(key: string): string | undefined {
  return (messages as Messages)[key]?.[languages[language.value].position];
}

/** Returns a message with its placeholders filled. */
export function t<Key extends MessageKey>(key: Key, ...rest: Values<Key>): string {
  const values: Partial<Record<string, string | number>> = rest[0] ?? {};
  const [one = '', many = one] = (translateCode(key) ?? key).split(' | ');
  return (values.count === 1 ? one : many).replace(/\{(\w+)\}/g, (_, name: string) => values[name]?.toLocaleString(language.value) ?? '');
}
