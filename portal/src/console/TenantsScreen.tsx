import { api, body } from '../api/client';
import { noteTenants } from '../api/tenantNames';
import { usePage, type PageRequest } from '../api/usePage';
import { seldom } from '../api/useQuery';
import { t } from '../i18n';
import { Card } from '../ui/Card';
import { anySet, FilterBar, SelectFilter, TextFilter, useFilters } from '../ui/filters';
import { Paged } from '../ui/Paged';
import { Screen } from '../ui/Screen';
import { Empty } from '../ui/states';
import { TenantTable } from './TenantTable';

const statuses = ['failing', 'suspended'] as const;

export function TenantsScreen() {
  const filters = useFilters('q', 'status');
  const load = async (page: PageRequest, signal: AbortSignal) => {
    const query = { ...page, q: filters.q, status: statuses.find((status) => status === filters.status) };
    const found = await body(api.GET('/tenants', { params: { query }, signal }));
    noteTenants(found.data);
    return found;
  };
  const query = usePage(filters, load, { pollMs: seldom, limit: 50 });
  return (
    <Screen title={t('nav.tenants')} description={t('tenants.description')}>
      <Card flush>
        <FilterBar>
          <TextFilter search name="q" label={t('tenants.search')} />
          <SelectFilter name="status" label={t('history.status')} options={[['', t('deliveries.any')], ...statuses.map((status) => [status, t(`tenants.state.${status}`)] as const)]} />
        </FilterBar>
        <Paged query={query} filtered={anySet(filters)} empty={<Empty icon="people" title={t('tenants.empty')} text={t('tenants.empty.text')} />}>
          {(tenants) => <TenantTable tenants={tenants} />}
        </Paged>
      </Card>
    </Screen>
  );
}
