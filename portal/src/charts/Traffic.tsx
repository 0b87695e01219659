import type { Bucket, Stats } from '../api/types';
import { t } from '../i18n';
import { formatDuration, formatNumber, formatShare } from '../i18n/format';
import { Card } from '../ui/Card';
import { Figure, Figures } from '../ui/Facts';
import { RelativeTime } from '../ui/Time';
import { Chart } from './Chart';

export const startsOf = (buckets: Bucket[]): number[] => buckets.map(({ start }) => Date.parse(start));

/** The lower of the shares of attempts and of finished deliveries that succeeded. A delivery can fail with no attempt, as in a filter. */
function SuccessRate({ total: { succeeded, failed, failedAttempts } }: Pick<Stats, 'total'>) {
  const note = failed > failedAttempts ? t('traffic.failedDeliveries', { count: failed }) : t('traffic.failed.count', { count: failedAttempts });
  return <Figure name={t('traffic.successRate')} value={formatShare(succeeded, succeeded + Math.max(failed, failedAttempts))} note={note} />;
}

/** The figures and charts of an endpoint, a tenant or a namespace. */
export function Traffic({ buckets, total, backlog }: Pick<Stats, 'buckets' | 'total' | 'backlog'>) {
  const starts = startsOf(buckets);
  const { attempts, latencyMs } = total;
  const rough = [total, ...buckets].some((bucket) => bucket.latencyMs?.rough);
  const about = (ms: number) => (latencyMs?.rough ? '≈ ' : '') + formatDuration(ms);
  return (
    <>
      <Figures>
        <Figure name={t('traffic.delivered')} value={formatNumber(total.succeeded)} note={t('traffic.attempts.count', { count: attempts })} />
        <SuccessRate total={total} />
        <Figure
          name={t('traffic.median')}
          value={latencyMs ? about(latencyMs.p50) : '–'}
          note={latencyMs && t('traffic.p95.note', { duration: about(latencyMs.p95) })}
        />
        <Figure
          name={t('traffic.waiting')}
          value={formatNumber(backlog.waiting)}
          note={backlog.oldestAt ? <>{t('traffic.oldest')} <RelativeTime at={backlog.oldestAt} /></> : t('traffic.noBacklog')}
        />
      </Figures>
      <div class="halves">
        <Card title={t('traffic.attempts')} description={t('traffic.attempts.text')}>
          <Chart
            label={t('traffic.attempts')}
            kind="bars"
            starts={starts}
            series={[
              { name: t('status.succeeded'), color: 'good', values: buckets.map((bucket) => bucket.attempts - bucket.failedAttempts) },
              { name: t('status.failed'), color: 'bad', values: buckets.map((bucket) => bucket.failedAttempts) },
            ]}
          />
        </Card>
        <Card title={t('traffic.latency')} description={t(rough ? 'traffic.latency.rough' : 'traffic.latency.text')}>
          <Chart
            label={t('traffic.latency')}
            kind="lines"
            starts={starts}
            format={formatDuration}
            series={[
              { name: t('traffic.p50'), color: 'accent', values: buckets.map((bucket) => bucket.latencyMs?.p50 ?? null) },
              { name: t('traffic.p95'), color: 'warning', values: buckets.map((bucket) => bucket.latencyMs?.p95 ?? null) },
            ]}
          />
        </Card>
      </div>
    </>
  );
}
