import { now } from '../api/clock';
import { setFilters, useRoute } from '../app/router';
import { t } from '../i18n';
import { day, hour } from '../i18n/format';
import { Segmented } from '../ui/Segmented';

const ranges = {
  '24h': { interval: 'hour', buckets: 24 },
  '7d': { interval: 'day', buckets: 7 },
  '30d': { interval: 'day', buckets: 30 },
} as const;

export type Range = keyof typeof ranges;

export function useRange(fallback: Range): Range {
  const range = useRoute().query.get('range') ?? '';
  return Object.hasOwn(ranges, range) ? (range as Range) : fallback;
}

/** Returns the API's parameters for a range that ends with the hour or the day in progress. */
export function rangeQuery(range: Range): { since: string; interval: 'hour' | 'day' } {
  const { interval, buckets } = ranges[range];
  const step = interval === 'hour' ? hour : day;
  return { interval, since: new Date((Math.floor(now() / step) - buckets + 1) * step).toISOString() };
}

/** Without a range none is marked, as while a month is shown instead. */
export function RangeChoice({ range }: { range: Range | undefined }) {
  const options = (Object.keys(ranges) as Range[]).map((name) => [name, t(`range.${name}`)] as const);
  return <Segmented<string> label={t('period.label')} value={range ?? ''} options={options} onChange={(chosen) => setFilters({ range: chosen, month: null })} />;
}
