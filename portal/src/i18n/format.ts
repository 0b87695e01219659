import { language } from '.';

export const minute = 60_000;
export const hour = 60 * minute;
export const day = 24 * hour;

/** Making an Intl formatter costs far more than using one, so each is made once for a language. */
function perLanguage<T>(make: (locale: string) => T): () => T {
  const made: Partial<Record<string, T>> = {};
  return () => (made[language.value] ??= make(language.value));
}

function numbers(options: Intl.NumberFormatOptions): (value: number) => string {
  const formatter = perLanguage((locale) => new Intl.NumberFormat(locale, options));
  return (value) => formatter().format(value);
}

function dates(options: Intl.DateTimeFormatOptions): (at: string | number) => string {
  const formatter = perLanguage((locale) => new Intl.DateTimeFormat(locale, options));
  return (at) => formatter().format(new Date(at));
}

const units = (unit: string, maximumFractionDigits = 1) => numbers({ style: 'unit', unit, maximumFractionDigits });

export const formatNumber = numbers({});
export const formatCompact = numbers({ notation: 'compact', maximumFractionDigits: 1 });

const percent = numbers({ style: 'percent', maximumFractionDigits: 1 });

/** Rounds down, so that 100% means that nothing failed. */
export const formatShare = (part: number, whole: number): string => (whole ? percent(Math.floor((part * 1000) / whole) / 1000) : '–');

const threeDigits = numbers({ maximumSignificantDigits: 3 });
const milliseconds = units('millisecond', 0);

/** Drops the zeros with which Go ends a duration, so that 1h0m0s reads 1h. */
export const shortInterval = (text: string): string => text.replace(/(?<=m)0s$/, '').replace(/(?<=h)0m$/, '');

export const formatDuration = (ms: number): string => (ms < 1000 ? milliseconds(ms) : `${threeDigits(ms / 1000)} s`);

const [kilobytes, megabytes, gigabytes] = [units('kilobyte'), units('megabyte'), units('gigabyte')];

export function formatBytes(bytes: number): string {
  if (bytes < 1e3) return `${bytes} B`;
  if (bytes < 1e6) return kilobytes(bytes / 1e3);
  return bytes < 1e9 ? megabytes(bytes / 1e6) : gigabytes(bytes / 1e9);
}

export const formatClock = dates({ hour: 'numeric', minute: '2-digit' });
export const formatDayAndClock = dates({ month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' });
export const formatDay = dates({ month: 'short', day: 'numeric' });
export const formatUtcDay = dates({ month: 'short', day: 'numeric', timeZone: 'UTC' });
export const formatUtcMonth = dates({ month: 'long', year: 'numeric', timeZone: 'UTC' });
export const formatMoment = dates({ month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit', second: '2-digit' });
export const formatFullMoment = dates({ dateStyle: 'medium', timeStyle: 'long' });

const relative = perLanguage((locale) => new Intl.RelativeTimeFormat(locale, { numeric: 'auto' }));

export function formatRelative(at: string, now: number): string {
  const gap = Date.parse(at) - now;
  const [size, unit] = ([[day, 'day'], [hour, 'hour'], [minute, 'minute']] as const).find(([size]) => Math.abs(gap) >= size) ?? [1000, 'second'];
  return relative().format(Math.trunc(gap / size), unit);
}
