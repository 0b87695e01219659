import { api, body } from '../api/client';
import { getDelivery } from '../api/deliveries';
import { getEvent, idIn } from '../api/events';
import { findOne } from '../api/findOne';
import type { EventSummary } from '../api/types';
import { usePage, type Page, type PageRequest } from '../api/usePage';
import { often } from '../api/useQuery';
import { useSession } from '../app/session';
import { t } from '../i18n';
import { Card } from '../ui/Card';
import { anySet, AppliedFilter, FilterBar, TextFilter, useFilters } from '../ui/filters';
import { Paged } from '../ui/Paged';
import { boundsOf, PeriodFilter } from '../ui/PeriodFilter';
import { Screen } from '../ui/Screen';
import { Empty } from '../ui/states';
import { EventTable } from './EventTable';
import { EndpointFilter, FieldFilter, TenantFilter } from './filters';
import { LiveSwitch, useLive } from './live';

const names = ['q', 'field', 'tag', 'idempotencyKey', 'tenant', 'endpointId', 'period', 'since', 'until'] as const;

export type EventFilters = Partial<Record<(typeof names)[number], string>>;

/** `q` is an event's id, the id of one of its deliveries, or text in its payload. */
export function searchEvents(filters: EventFilters, page: PageRequest, signal: AbortSignal): Promise<Page<EventSummary>> {
  const { q, field, tag, idempotencyKey, tenant, endpointId } = filters;
  const [eventId, deliveryId] = [idIn('evt', q), idIn('whd', q)];
  if (eventId) return findOne<EventSummary>(getEvent(eventId, signal));
  if (deliveryId) return findOne<EventSummary>(getDelivery(deliveryId, signal).then((delivery) => getEvent(delivery.eventId, signal)));
  const query = { ...page, ...boundsOf(filters), q, field, tag, idempotencyKey, tenant, endpointId, payloads: false };
  return body(api.GET('/events', { params: { query }, signal }));
}

export function EventsScreen() {
  const { team } = useSession();
  const filters = useFilters(...names);
  // A search of payloads costs the server too much to repeat.
  const live = useLive() && !filters.q;
  const query = usePage(filters, (page, signal) => searchEvents(filters, page, signal), { pollMs: live ? often : 0 });
  return (
    <Screen title={t('nav.events')} description={t('event.list.description')}>
      <Card flush>
        <FilterBar>
          <TextFilter search name="q" label={t('event.search')} />
          <FieldFilter />
          <TextFilter name="tag" label={t('event.tag')} />
          <TenantFilter />
          <EndpointFilter />
          <PeriodFilter />
          <AppliedFilter name="idempotencyKey" label={t('event.key')} />
          {!filters.q && <LiveSwitch />}
        </FilterBar>
        <Paged query={query} filtered={anySet(filters)} empty={<Empty icon="event" title={t('events.empty')} text={t('event.list.empty.text')} />}>
          {(events) => <EventTable events={events} showTenant={team} />}
        </Paged>
      </Card>
    </Screen>
  );
}
