import { getOverview } from '../api/overview';
import type { Overview } from '../api/types';
import { often, useQuery } from '../api/useQuery';
import { href } from '../app/router';
import { useSession } from '../app/session';
import { RangeChoice, rangeQuery, useRange } from '../charts/range';
import { Traffic } from '../charts/Traffic';
import { EndpointTable } from '../endpoints/EndpointTable';
import { healths, healthTones } from '../endpoints/health';
import { t } from '../i18n';
import { formatNumber } from '../i18n/format';
import { LinkButton } from '../ui/Button';
import { Card } from '../ui/Card';
import { Screen } from '../ui/Screen';
import { Empty, Loaded } from '../ui/states';
import { Sources } from './Sources';

function HealthCounts({ counts }: { counts: Overview['endpoints'] }) {
  const shares = healths.map((health) => ({ health, count: counts[health === 'not_ready' ? 'notReady' : health] }));
  const overlap = shares.reduce((sum, { count }) => sum + count, 0) > counts.total;
  return (
    <Card title={t('overview.endpoints', { count: counts.total })} description={overlap ? t('overview.overlap') : undefined}>
      <div class="health-bar">
        {shares.map(({ health, count }) => count > 0 && <span key={health} class={`series-${healthTones[health]}`} style={{ flexGrow: count }} />)}
      </div>
      <ul class="health-counts">
        {shares.map(({ health, count }) => (
          <li key={health}>
            <a class={`subtle series-${healthTones[health]}`} href={href('/endpoints', { health })}>{t(`health.${health}`)} <strong>{formatNumber(count)}</strong></a>
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Failing({ overview: { failingEndpoints, endpoints } }: { overview: Overview }) {
  const all = failingEndpoints.length > 0 && <LinkButton small href={href('/endpoints', { health: 'unhealthy' })}>{t('history.seeAll')}</LinkButton>;
  return (
    <Card flush title={t('overview.failing')} description={t('overview.failing.text')} actions={all}>
      {failingEndpoints.length > 0 ? (
        <EndpointTable endpoints={failingEndpoints} showTenant />
      ) : endpoints.total > 0 ? (
        <Empty icon="succeeded" title={t('overview.noneFailing')} />
      ) : (
        <Empty icon="endpoint" title={t('overview.empty')} text={t('overview.empty.text')}><LinkButton href="#/endpoints">{t('nav.endpoints')}</LinkButton></Empty>
      )}
    </Card>
  );
}

export function OverviewScreen() {
  const namespace = useSession().me.namespace ?? '';
  const range = useRange('24h');
  const query = useQuery(range, (signal) => getOverview(rangeQuery(range), signal), 2 * often);
  return (
    <Screen title={t('nav.overview')} description={t('overview.description', { namespace })} actions={<RangeChoice range={range} />}>
      <Loaded framed query={query}>
        {(overview) => (
          <>
            <Traffic {...overview} />
            {overview.endpoints.total > 0 && <HealthCounts counts={overview.endpoints} />}
            <Failing overview={overview} />
            <Sources />
          </>
        )}
      </Loaded>
    </Screen>
  );
}
