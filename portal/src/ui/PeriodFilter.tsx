import { now } from '../api/clock';
import { setFilters, useRoute } from '../app/router';
import { t } from '../i18n';
import { day, hour, minute } from '../i18n/format';
import { Select, TextField, type Options } from './fields';

export const periodLengths = { '1h': hour, '24h': day, '7d': 7 * day, '30d': 30 * day };

export type Period = keyof typeof periodLengths;

export const isPeriod = (value: string | null | undefined): value is Period => Object.hasOwn(periodLengths, value ?? '');

export const periodOptions = (): Options<Period> => (Object.keys(periodLengths) as Period[]).map((period) => [period, t(`period.${period}`)]);

export const startOf = (period: Period): string => new Date(now() - periodLengths[period]).toISOString();

/** Turns the address's `period`, or its `since` and `until`, into the API's parameters. */
export function boundsOf({ period, since, until }: { period?: string; since?: string; until?: string }): { since?: string; until?: string } {
  return isPeriod(period) ? { since: startOf(period) } : { since, until };
}

/** Returns a time as a datetime-local input wants it: in the browser's zone, to the minute. */
function toLocal(at: string | null): string {
  const time = new Date(at ?? NaN);
  return Number.isNaN(time.getTime()) ? '' : new Date(time.getTime() - time.getTimezoneOffset() * minute).toISOString().slice(0, 16);
}

function Bound({ name }: { name: 'since' | 'until' }) {
  const value = toLocal(useRoute().query.get(name));
  const set = (local: string) => setFilters({ period: 'custom', [name]: local && new Date(local).toISOString() }, { replace: true });
  return <div class="filter-bound"><TextField type="datetime-local" label={t(`period.${name}`)} value={value} onInput={set} /></div>;
}

export function PeriodFilter() {
  const { query } = useRoute();
  const period = query.get('period') ?? (query.has('since') || query.has('until') ? 'custom' : '');
  return (
    <>
      <Select
        hideLabel
        label={t('period.label')}
        value={period}
        options={[['', t('period.any')], ...periodOptions(), ['custom', t('period.custom')]]}
        onChange={(chosen) => setFilters({ period: chosen, since: null, until: null })}
      />
      {period === 'custom' && <><Bound name="since" /><Bound name="until" /></>}
    </>
  );
}
