import { now } from '../api/clock';
import { t } from '../i18n';
import { formatUtcMonth, hour } from '../i18n/format';
import { SelectFilter, useFilters } from '../ui/filters';

// A month is written as 2026-12, and begins at midnight in the chosen time zone.

/** Usage is kept for 400 days, which hold this month and the twelve before it whole. */
const keptMonths = 13;

/** Returns how far a zone's clocks are ahead of UTC at a time, in milliseconds. */
function offsetAt(at: number, timeZone: string): number {
  const [, hours = '0', minutes = '0'] = /GMT([+-]\d+):(\d+)/.exec(new Date(at).toLocaleString('en', { timeZone, timeZoneName: 'longOffset' })) ?? [];
  return (Number(hours) + Math.sign(Number(hours)) * (Number(minutes) / 60)) * hour;
}

export const monthAt = (at: number, timeZone: string): string => new Date(at + offsetAt(at, timeZone)).toISOString().slice(0, 7);

/** Returns when a month begins, or one that is some months later. */
function startOf(month: string, timeZone: string, later = 0): string {
  const midnight = new Date(`${month}-01T00:00:00Z`);
  const inUtc = midnight.setUTCMonth(midnight.getUTCMonth() + later);
  // The clocks may change that night, so the offsets of the days before and after are both tried.
  const starts = [-24, 24].map((hours) => inUtc - offsetAt(inUtc + hours * hour, timeZone));
  return new Date(Math.min(...starts.filter((start) => start + offsetAt(start, timeZone) >= inUtc))).toISOString();
}

export const formatMonth = (month: string): string => formatUtcMonth(`${month}-01T00:00:00Z`);

function months(timeZone: string): string[] {
  const current = monthAt(now(), timeZone);
  return Array.from({ length: keptMonths }, (_, ago) => startOf(current, 'UTC', -ago).slice(0, 7));
}

const zones = Intl.supportedValuesOf('timeZone');

/** Returns the zone that the address names, or UTC. */
export function useTimeZone(): string {
  const { timeZone } = useFilters('timeZone');
  return zones.find((known) => known === timeZone) ?? 'UTC';
}

/** Returns the month that the address names, if its usage is still kept. */
export function useMonth(): string | undefined {
  const { month } = useFilters('month');
  return months(useTimeZone()).find((kept) => kept === month);
}

export const monthBounds = (month: string, timeZone: string) => ({ since: startOf(month, timeZone), until: startOf(month, timeZone, 1) });

/** Returns when the oldest month that is kept whole begins. */
export const keptSince = (timeZone: string): string => startOf(monthAt(now(), timeZone), timeZone, 1 - keptMonths);

export function MonthChoice() {
  const options = months(useTimeZone()).map((month) => [month, formatMonth(month)] as const);
  return <SelectFilter name="month" label={t('usage.month')} options={[['', t('usage.month.none')], ...options]} />;
}

export function TimeZoneChoice() {
  const options = zones.filter((zone) => zone !== 'UTC').map((zone) => [zone, zone.replaceAll('_', ' ')] as const);
  return <SelectFilter name="timeZone" label={t('usage.timeZone')} options={[['', 'UTC'], ...options]} />;
}

/** Counts are kept by the hour, so a month must begin and end on one. */
export const isOnWholeHours = (...bounds: string[]): boolean => bounds.every((bound) => Date.parse(bound) % hour === 0);
