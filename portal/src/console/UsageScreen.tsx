import { useEffect, useMemo, useState } from 'preact/hooks';
import { api, data } from '../api/client';
import { getOverview } from '../api/overview';
import type { Bucket, Overview, Stats } from '../api/types';
import { useAction } from '../api/useAction';
import { useQuery } from '../api/useQuery';
import { hrefWith } from '../app/router';
import { Chart } from '../charts/Chart';
import { RangeChoice, rangeQuery, useRange } from '../charts/range';
import { startsOf } from '../charts/Traffic';
import { TenantFilter } from '../history/TenantFilter';
import { t } from '../i18n';
import { day, formatBytes, formatDayAndClock, formatNumber, formatUtcDay, hour } from '../i18n/format';
import { Button } from '../ui/Button';
import { Card } from '../ui/Card';
import { Figure, Figures } from '../ui/Facts';
import { SelectFilter, useFilters } from '../ui/filters';
import { Notice } from '../ui/Notice';
import { saveFile } from '../ui/saveFile';
import { Screen } from '../ui/Screen';
import { Empty, Loaded } from '../ui/states';
import { Table, type Column } from '../ui/Table';
import { toastError } from '../ui/Toasts';
import { formatMonth, isOnWholeHours, keptSince, monthAt, monthBounds, MonthChoice, TimeZoneChoice, useMonth, useTimeZone } from './months';
import { countNames, tenantNames, totalsByTenant, usageCsv, type Counts, type UsageQuery } from './usage';

const shownAtOnce = 50;

/** What the screen shows. The charts always have UTC's hours or days. `timeZone` is set if the period is a month. */
type Period = UsageQuery & { interval: Stats['interval'] };

const lengthOf = (interval: Period['interval']) => (interval === 'day' ? day : hour);

/** Returns when the UTC hour or day of a bucket begins. The first of a month in another zone starts later than that. */
const wholeStart = (start: number, interval: Period['interval']) => start - (start % lengthOf(interval));

/** A month takes one row for each tenant, where its days would take thirty. */
const inFewestRows = (period: Period): UsageQuery => (period.timeZone ? { ...period, interval: 'month' } : period);

const countColumns = (): Column<Counts>[] =>
  countNames.map((name) => ({ name: t(`usage.${name}`), kind: 'number', cell: (counts) => (name === 'bytes' ? formatBytes : formatNumber)(counts[name]) }));

const formatStart = (start: string, interval: Period['interval']) => (interval === 'day' ? formatUtcDay : formatDayAndClock)(start);

const newestUsed = (buckets: Bucket[]) => buckets.filter((bucket) => countNames.some((name) => bucket[name] > 0)).reverse();

const nothing = () => <Empty icon="chart" title={t('usage.empty')} text={t('usage.empty.text')} />;

function Totals({ overview: { total, buckets, interval } }: { overview: Overview }) {
  const starts = startsOf(buckets).map((start) => wholeStart(start, interval));
  return (
    <>
      <Figures>
        <Figure name={t('usage.events')} value={formatNumber(total.events)} />
        <Figure name={t('usage.deliveries')} value={formatNumber(total.deliveries)} />
        <Figure name={t('usage.attempts')} value={formatNumber(total.attempts)} note={t('traffic.attempts.text')} />
        <Figure name={t('usage.bytes')} value={formatBytes(total.bytes)} />
      </Figures>
      <div class="halves">
        <Card title={t('usage.events')}>
          <Chart label={t('usage.events')} kind="bars" starts={starts} series={[{ name: t('usage.events'), color: 'accent', values: buckets.map(({ events }) => events) }]} />
        </Card>
        <Card title={t('usage.deliveries')}>
          <Chart
            label={t('usage.deliveries')}
            kind="bars"
            starts={starts}
            series={[
              { name: t('usage.succeeded'), color: 'good', values: buckets.map(({ succeeded }) => succeeded) },
              { name: t('usage.failed'), color: 'bad', values: buckets.map(({ failed }) => failed) },
            ]}
          />
        </Card>
      </div>
    </>
  );
}

function ByTenant({ period, buckets }: { period: Period; buckets: Bucket[] }) {
  const { interval } = period;
  const { at } = useFilters('at');
  const starts = newestUsed(buckets).map(({ start }) => start);
  const start = starts.find((known) => known === at);
  const endOf = (since: string) => Math.min(wholeStart(Date.parse(since), interval) + lengthOf(interval), period.until ? Date.parse(period.until) : Infinity);
  const span = start ? { interval, since: start, until: new Date(endOf(start)).toISOString() } : inFewestRows(period);
  const query = useQuery(span, (signal) => totalsByTenant(span, signal));
  const names = useQuery('names', (signal) => tenantNames(undefined, signal));
  const title = (tenant: string, name: string | undefined) => (
    <>
      <a class="title" href={hrefWith({ tenant, at: null })}>{name ?? tenant}</a>
      {name && <div class="muted small mono">{tenant}</div>}
    </>
  );
  const [shown, setShown] = useState(shownAtOnce);
  const choice = <SelectFilter name="at" label={t('usage.span')} options={[['', t('usage.whole')], ...starts.map((known) => [known, formatStart(known, interval)] as const)]} />;
  return (
    <Card flush title={t('usage.byTenant')} actions={starts.length > 0 && choice}>
      <Loaded query={query}>
        {(totals) => {
          if (!totals) return <Empty icon="chart" title={t('usage.tooMany')} text={t('usage.tooMany.text')} />;
          if (totals.length === 0) return nothing();
          return (
            <>
              <Table
                label={t('usage.byTenant')}
                rows={totals.slice(0, shown)}
                rowKey={({ tenant }) => tenant ?? ''}
                columns={[
                  {
                    name: t('column.tenant'),
                    kind: 'main',
                    cell: ({ tenant }) => (tenant ? title(tenant, names.data?.get(tenant)) : <span class="muted">{t('tenant.none')}</span>),
                  },
                  ...countColumns(),
                ]}
              />
              {totals.length > shown && (
                <div class="pager actions"><Button small onClick={() => setShown(shown + shownAtOnce)}>{t('history.showMore', { count: totals.length - shown })}</Button></div>
              )}
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}

function ByInterval({ buckets, interval }: { buckets: Bucket[]; interval: Period['interval'] }) {
  const rows = newestUsed(buckets);
  const first: Column<Bucket> = { name: t(`usage.${interval}`), kind: 'main', cell: ({ start }) => formatStart(start, interval) };
  return (
    <Card flush title={t(`usage.by.${interval}`)}>
      {rows.length ? <Table label={t(`usage.by.${interval}`)} rows={rows} rowKey={({ start }) => start} columns={[first, ...countColumns()]} /> : nothing()}
    </Card>
  );
}

function ByMonth({ tenant, timeZone }: { tenant: string; timeZone: string }) {
  const query = useQuery([tenant, timeZone], (signal) =>
    data(api.GET('/usage', { params: { query: { tenant, timeZone, interval: 'month', since: keptSince(timeZone) } }, signal })),
  );
  const title = ({ start }: { start: string }) => {
    const month = monthAt(Date.parse(start), timeZone);
    return <a class="title" href={hrefWith({ month, at: null })}>{formatMonth(month)}</a>;
  };
  return (
    <Card flush title={t('usage.by.month')}>
      <Loaded query={query}>
        {(rows) =>
          rows.length ? (
            <Table label={t('usage.by.month')} rows={[...rows].reverse()} rowKey={({ start }) => start} columns={[{ name: t('usage.month'), kind: 'main', cell: title }, ...countColumns()]} />
          ) : (
            nothing()
          )
        }
      </Loaded>
    </Card>
  );
}

function CsvButton({ periodNow }: { periodNow: () => UsageQuery }) {
  const [rows, setRows] = useState(0);
  const leaving = useMemo(() => new AbortController(), []);
  useEffect(() => () => leaving.abort(), [leaving]);
  const download = useAction(
    async () => {
      const query = periodNow();
      setRows(0);
      saveFile(`usage-${query.timeZone ? monthAt(Date.parse(query.since), query.timeZone) : query.since.slice(0, 10)}.csv`, await usageCsv(query, leaving.signal, setRows), 'text/csv');
    },
    (error) => {
      if (!leaving.signal.aborted) toastError(error);
    },
  );
  return <Button icon="download" busy={download.busy} onClick={download.run}>{download.busy && rows > 0 ? t('usage.rows', { count: rows }) : t('usage.download')}</Button>;
}

function Counted({ periodNow, id }: { periodNow: () => Period; id: unknown }) {
  const load = async (signal: AbortSignal) => {
    const period = periodNow();
    const { tenant, since, until, interval } = period;
    return { period, overview: await getOverview({ tenant, since, until, interval }, signal) };
  };
  return (
    <Loaded framed query={useQuery(id, load)}>
      {({ period, overview }) => (
        <>
          <Totals overview={overview} />
          {period.tenant ? <ByInterval buckets={overview.buckets} interval={period.interval} /> : <ByTenant period={period} buckets={overview.buckets} />}
        </>
      )}
    </Loaded>
  );
}

export function UsageScreen() {
  const { tenant } = useFilters('tenant');
  const range = useRange('30d');
  const month = useMonth();
  const timeZone = useTimeZone();
  const bounds = month ? monthBounds(month, timeZone) : undefined;
  const periodNow = (): Period => ({ tenant, ...(bounds ? { ...bounds, interval: 'day', timeZone } : rangeQuery(range)) });
  // The CSV has the rows of the table: one tenant's days in UTC, or each tenant's month.
  const csvNow = () => (tenant ? { ...periodNow(), timeZone: undefined } : inFewestRows(periodNow()));
  const hasMonths = Boolean(month ?? tenant);
  const countable = !hasMonths || isOnWholeHours(...(bounds ? [bounds.since, bounds.until] : [keptSince(timeZone)]));
  return (
    <Screen title={t('nav.usage')} description={t('usage.description')} actions={countable && <CsvButton periodNow={csvNow} />}>
      <div class="section-head usage-filters">
        <TenantFilter />
        <div class="actions"><RangeChoice range={month ? undefined : range} /><MonthChoice />{hasMonths && <TimeZoneChoice />}</div>
      </div>
      {countable ? <Counted periodNow={periodNow} id={[tenant, bounds ?? range]} /> : <Notice tone="warning" role="alert">{t('usage.timeZone.uneven', { timeZone })}</Notice>}
      {countable && tenant && <ByMonth tenant={tenant} timeZone={timeZone} />}
    </Screen>
  );
}
