import { api, body } from '../api/client';
import { noteEndpoints } from '../api/endpointNames';
import { usePage, type PageRequest } from '../api/usePage';
import { often } from '../api/useQuery';
import { href } from '../app/router';
import { useSession } from '../app/session';
import { TenantFilter } from '../history/TenantFilter';
import { t } from '../i18n';
import { LinkButton } from '../ui/Button';
import { Card } from '../ui/Card';
import { anySet, FilterBar, SelectFilter, TextFilter, useFilters } from '../ui/filters';
import { Paged } from '../ui/Paged';
import { Screen } from '../ui/Screen';
import { Empty } from '../ui/states';
import { EndpointTable } from './EndpointTable';
import { healths } from './health';

const healthFilters = ['unhealthy', ...healths] as const;

export function EndpointsScreen() {
  const { team, canManage } = useSession();
  const filters = useFilters('q', 'health', 'tenant');
  const load = async (page: PageRequest, signal: AbortSignal) => {
    const query = { ...filters, ...page, health: healthFilters.find((health) => health === filters.health) };
    const found = await body(api.GET('/webhook-endpoints', { params: { query }, signal }));
    noteEndpoints(found.data);
    return found;
  };
  const endpoints = usePage(filters, load, { pollMs: 2 * often, limit: team ? 50 : 100 });
  const none = endpoints.data?.data.length === 0 && !anySet(filters);
  const add = canManage && <LinkButton kind="primary" icon="plus" href={href('/endpoints/new', { tenant: filters.tenant })}>{t('endpoint.add')}</LinkButton>;

  return (
    <Screen title={t('nav.endpoints')} description={t('endpoints.description')} actions={!none && add}>
      <Card flush>
        <FilterBar>
          <TextFilter search name="q" label={t('endpoints.search')} />
          <TenantFilter />
          <SelectFilter name="health" label={t('column.health')} options={[['', t('health.any')], ...healthFilters.map((health) => [health, t(`health.${health}`)] as const)]} />
        </FilterBar>
        <Paged query={endpoints} filtered={anySet(filters)} empty={<Empty icon="endpoint" title={t('endpoints.empty')} text={t('endpoints.empty.text')}>{add}</Empty>}>
          {(rows) => <EndpointTable endpoints={rows} showTenant={team} />}
        </Paged>
      </Card>
    </Screen>
  );
}
