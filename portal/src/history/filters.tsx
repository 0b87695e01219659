import { api, body } from '../api/client';
import { noteEndpoints } from '../api/endpointNames';
import { useEventTypes } from '../api/eventTypes';
import { useQuery } from '../api/useQuery';
import { useSession } from '../app/session';
import { EndpointLink } from '../endpoints/links';
import { t } from '../i18n';
import { AppliedFilter, SelectFilter, TextFilter, useFilters } from '../ui/filters';

export function FieldFilter() {
  return <TextFilter name="field" label={t('column.eventType')} suggestions={useEventTypes().data?.map(({ field }) => field)} />;
}

export { TenantFilter } from './TenantFilter';

/** A choice among a tenant's endpoints. A namespace has too many to list, so there it only shows what a link has set. */
export function EndpointFilter() {
  const { team } = useSession();
  const { tenant, endpointId } = useFilters('tenant', 'endpointId');
  const load = async (signal: AbortSignal) => {
    if (team && !tenant) return [];
    const { data } = await body(api.GET('/webhook-endpoints', { params: { query: { tenant, limit: 100 } }, signal }));
    noteEndpoints(data);
    return data;
  };
  const endpoints = useQuery([tenant], load).data ?? [];
  if (endpointId ? endpoints.some(({ id }) => id === endpointId) : endpoints.length > 1) {
    const options = endpoints.map(({ id, name }) => [id, name] as const).sort((a, b) => a[1].localeCompare(b[1]));
    return <div class="filter-endpoint"><SelectFilter name="endpointId" label={t('column.endpoint')} options={[['', t('history.anyEndpoint')], ...options]} /></div>;
  }
  return <AppliedFilter name="endpointId" label={t('column.endpoint')}>{endpointId && <EndpointLink id={endpointId} />}</AppliedFilter>;
}
