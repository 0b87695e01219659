import { useEffect, useMemo, useState } from 'preact/hooks';
import { getOverview } from '../api/overview';
import type { Bucket, Overview } from '../api/types';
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
import { saveFile } from '../ui/saveFile';
import { Screen } from '../ui/Screen';
import { Empty, Loaded } from '../ui/states';
import { Table, type Column } from '../ui/Table';
import { toastError } from '../ui/Toasts';
import { MonthChoice, monthQuery, useMonth } from './months';
import { countNames, tenantNames, totalsByTenant, usageCsv, type Counts, type UsageQuery } from './usage';

const shownAtOnce = 50;

const countColumns = (): Column<Counts>[] =>
  countNames.map((name) => ({ name: t(`usage.${name}`), kind: 'number', cell: (counts) => (name === 'bytes' ? formatBytes : formatNumber)(counts[name]) }));

const formatStart = (start: string, interval: UsageQuery['interval']) => (interval === 'day' ? formatUtcDay : formatDayAndClock)(start);

const newestUsed = (buckets: Bucket[]) => buckets.filter((bucket) => countNames.some((name) => bucket[name] > 0)).reverse();

const nothing = () => <Empty icon="chart" title={t('usage.empty')} text={t('usage.empty.text')} />;

function Totals({ overview: { total, buckets } }: { overview: Overview }) {
  const starts = startsOf(buckets);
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

function ByTenant({ period, buckets }: { period: UsageQuery; buckets: Bucket[] }) {
  const { interval } = period;
  const { at } = useFilters('at');
  const starts = newestUsed(buckets).map(({ start }) => start);
  const start = starts.find((known) => known === at);
  const span = start ? { interval, since: start, until: new Date(Date.parse(start) + (interval === 'day' ? day : hour)).toISOString() } : period;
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

function ByInterval({ buckets, interval }: { buckets: Bucket[]; interval: UsageQuery['interval'] }) {
  const rows = newestUsed(buckets);
  const first: Column<Bucket> = { name: t(`usage.${interval}`), kind: 'main', cell: ({ start }) => formatStart(start, interval) };
  return (
    <Card flush title={t(`usage.by.${interval}`)}>
      {rows.length ? <Table label={t(`usage.by.${interval}`)} rows={rows} rowKey={({ start }) => start} columns={[first, ...countColumns()]} /> : nothing()}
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
      saveFile(`usage-${query.since.slice(0, 10)}.csv`, await usageCsv(query, leaving.signal, setRows), 'text/csv');
    },
    (error) => {
      if (!leaving.signal.aborted) toastError(error);
    },
  );
  return <Button icon="download" busy={download.busy} onClick={download.run}>{download.busy && rows > 0 ? t('usage.rows', { count: rows }) : t('usage.download')}</Button>;
}

export function UsageScreen() {
  const { tenant } = useFilters('tenant');
  const range = useRange('30d');
  const month = useMonth();
  const periodNow = () => ({ tenant, ...(month ? monthQuery(month) : rangeQuery(range)) });
  const load = async (signal: AbortSignal) => {
    const period = periodNow();
    return { period, overview: await getOverview(period, signal) };
  };
  const query = useQuery([tenant, month ?? range], load);
  return (
    <Screen title={t('nav.usage')} description={t('usage.description')} actions={<CsvButton periodNow={periodNow} />}>
      <div class="section-head usage-filters">
        <TenantFilter />
        <div class="actions"><RangeChoice range={month ? undefined : range} /><MonthChoice /></div>
      </div>
      <Loaded framed query={query}>
        {({ period, overview }) => (
          <>
            <Totals overview={overview} />
            {tenant ? <ByInterval buckets={overview.buckets} interval={period.interval} /> : <ByTenant period={period} buckets={overview.buckets} />}
          </>
        )}
      </Loaded>
    </Screen>
  );
}
