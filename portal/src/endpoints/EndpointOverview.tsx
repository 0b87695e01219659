import { getStats } from '../api/endpoints';
import type { Endpoint } from '../api/types';
import { often, useQuery } from '../api/useQuery';
import { RangeChoice, rangeQuery, useRange } from '../charts/range';
import { Traffic } from '../charts/Traffic';
import { t } from '../i18n';
import { Loaded } from '../ui/states';
import { Configuration } from './Configuration';

export function EndpointOverview({ endpoint }: { endpoint: Endpoint }) {
  const range = useRange('24h');
  const stats = useQuery([endpoint.id, range], (signal) => getStats(endpoint.id, rangeQuery(range), signal), 2 * often);
  return (
    <>
      <div class="section-head"><h2>{t('traffic.title')}</h2><RangeChoice range={range} /></div>
      <Loaded framed query={stats}>{(data) => <Traffic {...data} />}</Loaded>
      <Configuration endpoint={endpoint} />
    </>
  );
}
