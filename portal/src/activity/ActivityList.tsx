import { api, body } from '../api/client';
import type { AuditEntry } from '../api/types';
import { usePage, type PageRequest } from '../api/usePage';
import { seldom } from '../api/useQuery';
import { EndpointFilter, TenantFilter } from '../history/filters';
import { t } from '../i18n';
import { Card } from '../ui/Card';
import { anySet, FilterBar, SelectFilter, useFilters } from '../ui/filters';
import { Paged } from '../ui/Paged';
import { boundsOf, PeriodFilter } from '../ui/PeriodFilter';
import { Screen } from '../ui/Screen';
import { Empty } from '../ui/states';
import { ActivityEntry } from './ActivityEntry';

const endpointActions = [
  'endpoint.created', 'endpoint.updated', 'endpoint.deleted', 'endpoint.disabled', 'endpoint.recovered', 'endpoint.retried', 'endpoint.dismissed',
  'delivery.redelivered', 'delivery.retried', 'delivery.cancelled', 'secret.read', 'secret.rotated',
] as const;

const actions = [
  ...endpointActions, 'secret.exported', 'payloads.read', 'key.created', 'key.revoked', 'token.created', 'token.revoked',
  'tenant.updated', 'tenant.erased', 'tenant.offboarded', 'event.erased',
] as const;

/** Entries have no id, and those of one moment can be alike. A key lets an entry stay open while newer ones come. */
const keyOf = (entry: AuditEntry, index: number, all: AuditEntry[]) => `${entry.at} ${index - all.findIndex(({ at }) => at === entry.at)}`;

/** The audit trail of one endpoint or of all. */
export function ActivityList({ endpointId }: { endpointId?: string }) {
  const offered = endpointId ? endpointActions : actions;
  const filters = useFilters('tenant', 'endpointId', 'action', 'period', 'since', 'until');
  const load = (page: PageRequest, signal: AbortSignal) => {
    const query = { ...page, ...boundsOf(filters), tenant: filters.tenant, endpointId: endpointId ?? filters.endpointId, action: actions.find((action) => action === filters.action) };
    return body(api.GET('/audit', { params: { query }, signal }));
  };
  const query = usePage([endpointId, filters], load, { pollMs: seldom });
  return (
    <Card flush>
      <FilterBar>
        {!endpointId && <><TenantFilter /><EndpointFilter /></>}
        <SelectFilter name="action" label={t('activity.action')} options={[['', t('activity.action.any')], ...offered.map((action) => [action, t(`activity.${action}`)] as const)]} />
        <PeriodFilter />
      </FilterBar>
      <Paged query={query} filtered={anySet(filters)} empty={<Empty icon="activity" title={t('activity.empty')} text={t('activity.empty.text')} />}>
        {(entries) => (
          <ol class="activity" aria-label={t('nav.activity')}>
            {entries.map((entry, i) => <ActivityEntry key={keyOf(entry, i, entries)} entry={entry} showSubject={!endpointId} />)}
          </ol>
        )}
      </Paged>
    </Card>
  );
}

export function ActivityScreen() {
  return <Screen title={t('nav.activity')} description={t('activity.description')}><ActivityList /></Screen>;
}
