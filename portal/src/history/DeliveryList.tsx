import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { getDelivery, listDeliveries } from '../api/deliveries';
import { idIn } from '../api/events';
import { findOne, pageOf } from '../api/findOne';
import type { Delivery } from '../api/types';
import { usePage, type Page, type PageRequest } from '../api/usePage';
import { often } from '../api/useQuery';
import { href, useRoute } from '../app/router';
import { useSession } from '../app/session';
import { t } from '../i18n';
import { Button, LinkButton } from '../ui/Button';
import { Card } from '../ui/Card';
import { anySet, FilterBar, SelectFilter, TextFilter, useFilters } from '../ui/filters';
import { Paged } from '../ui/Paged';
import { boundsOf, PeriodFilter } from '../ui/PeriodFilter';
import { Screen } from '../ui/Screen';
import { Empty } from '../ui/states';
import { canResend, DeliveryTable } from './DeliveryTable';
import { EndpointFilter, FieldFilter, TenantFilter } from './filters';
import { LiveSwitch, useLive } from './live';
import { ResendDialog } from './ResendDialog';

const statuses = ['failed', 'pending', 'succeeded'] as const;
const statusFilters = ['unresolved', ...statuses] as const;

const useDeliveryFilters = () => useFilters('q', 'status', 'field', 'tenant', 'endpointId', 'period', 'since', 'until');

const isId = (search: string | undefined) => Boolean(idIn('whd', search) ?? idIn('evt', search) ?? idIn('whe', search));

async function search(filters: ReturnType<typeof useDeliveryFilters>, page: PageRequest, signal: AbortSignal): Promise<Page<Delivery>> {
  const { q, status, field, tenant, endpointId } = filters;
  const id = idIn('whd', q);
  if (id) return findOne<Delivery>(getDelivery(id, signal));
  if (q && !isId(q)) return pageOf([]);
  const query = {
    ...page,
    ...boundsOf(filters),
    field,
    tenant,
    endpointId: idIn('whe', q) ?? endpointId,
    eventId: idIn('evt', q),
    status: statuses.find((known) => known === status),
    unresolved: status === 'unresolved' || undefined,
  };
  return listDeliveries(query, signal);
}

/** The deliveries of one endpoint or of all, with `actions` beside the filters. */
export function DeliveryList({ endpointId, actions }: { endpointId?: string; actions?: ComponentChildren }) {
  const { team, canManage } = useSession();
  const given = useDeliveryFilters();
  const filters = { ...given, endpointId: endpointId ?? given.endpointId };
  const [ids, setIds] = useState<ReadonlySet<string>>(new Set());
  const [resending, setResending] = useState(false);
  const address = useRoute().query.toString();
  useEffect(() => setIds((before) => (before.size ? new Set() : before)), [address]);

  // Rows keep still while some are chosen.
  const live = useLive() && ids.size === 0;
  const query = usePage(filters, (page, signal) => search(filters, page, signal), { pollMs: live ? often : 0 });
  const rows = query.data?.data ?? [];
  const chosen = rows.filter(({ id }) => ids.has(id));
  const choices = rows.filter(canResend);
  const unchoose = (id: string) => setIds((before) => new Set([...before].filter((other) => other !== id)));

  return (
    <>
      {actions && <div class="section-head"><h2>{t('nav.deliveries')}</h2><div class="actions">{actions}</div></div>}
      <Card flush>
        <FilterBar>
          <TextFilter search name="q" label={t('deliveries.search')} />
          <SelectFilter name="status" label={t('history.status')} options={[['', t('deliveries.any')], ...statusFilters.map((status) => [status, t(`deliveries.${status}`)] as const)]} />
          <FieldFilter />
          {!endpointId && <><TenantFilter /><EndpointFilter /></>}
          <PeriodFilter />
          <LiveSwitch />
        </FilterBar>
        {given.q && !isId(given.q) ? (
          <Empty icon="search" title={t('deliveries.notId')} text={t('deliveries.notId.text')}>
            <LinkButton href={href('/events', { ...filters, status: null })}>{t('deliveries.searchPayloads')}</LinkButton>
          </Empty>
        ) : (
          <Paged query={query} filtered={anySet(given)} empty={<Empty icon="send" title={t('deliveries.empty')} text={t('deliveries.empty.text')} />}>
            {(deliveries) => (
              <DeliveryTable deliveries={deliveries} showEndpoint={!endpointId} showTenant={team && !endpointId} selection={canManage ? { ids, set: setIds } : undefined} />
            )}
          </Paged>
        )}
      </Card>
      {chosen.length > 0 && (
        <div class="selection-bar" role="group" aria-label={t('resend.selection')}>
          <strong role="status">{t('resend.selected', { count: chosen.length })}</strong>
          <div class="actions">
            {chosen.length < choices.length && <Button small kind="quiet" onClick={() => setIds(new Set(choices.map(({ id }) => id)))}>{t('resend.all')}</Button>}
            <Button small kind="quiet" onClick={() => setIds(new Set())}>{t('resend.clear')}</Button>
            <Button small kind="primary" icon="resend" onClick={() => setResending(true)}>{t('resend.action')}</Button>
          </div>
        </div>
      )}
      {resending && <ResendDialog deliveries={chosen} onResent={unchoose} onClose={() => setResending(false)} />}
    </>
  );
}

export function DeliveriesScreen() {
  return <Screen title={t('nav.deliveries')} description={t('deliveries.description')}><DeliveryList /></Screen>;
}
