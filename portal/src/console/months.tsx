import { now } from '../api/clock';
import { t } from '../i18n';
import { formatUtcMonth } from '../i18n/format';
import { SelectFilter, useFilters } from '../ui/filters';

/** Usage is kept for 400 days, which hold this month and the twelve before it whole. */
const keptMonths = 13;

/** Returns when a month such as 2026-12 begins in UTC, or one that is some months later. */
function startOf(month: string, later = 0): string {
  const start = new Date(`${month}-01T00:00:00Z`);
  start.setUTCMonth(start.getUTCMonth() + later);
  return start.toISOString();
}

function months(): string[] {
  const current = new Date(now()).toISOString().slice(0, 7);
  return Array.from({ length: keptMonths }, (_, ago) => startOf(current, -ago).slice(0, 7));
}

/** Returns the month that the address names, if its usage is still kept. */
export function useMonth(): string | undefined {
  const { month } = useFilters('month');
  return months().find((kept) => kept === month);
}

export const monthQuery = (month: string) => ({ interval: 'day' as const, since: startOf(month), until: startOf(month, 1) });

export function MonthChoice() {
  const options = months().map((month) => [month, formatUtcMonth(startOf(month))] as const);
  return <SelectFilter name="month" label={t('usage.month')} options={[['', t('usage.month.none')], ...options]} />;
}
