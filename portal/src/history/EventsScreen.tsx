import { useState } from 'preact/hooks';
import { api, body } from '../api/client';
import { getDelivery } from '../api/deliveries';
import { getEvent, idIn } from '../api/events';
import { findOne, unlessRefused } from '../api/findOne';
import type { EventSummary } from '../api/types';
import { usePage, type Page, type PageRequest } from '../api/usePage';
import { often } from '../api/useQuery';
import { setFilters } from '../app/router';
import { useSession } from '../app/session';
import { t } from '../i18n';
import { Card } from '../ui/Card';
import { anySet, AppliedFilter, FilterBar, TextFilter, useFilters } from '../ui/filters';
import { Paged } from '../ui/Paged';
import { boundsOf, PeriodFilter } from '../ui/PeriodFilter';
import { Screen } from '../ui/Screen';
import { Segmented } from '../ui/Segmented';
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

/** The filters that a searched text may be meant for, the likeliest first. `q` is the payload. */
const meanings = ['tag', 'field', 'q'] as const;

type Meaning = (typeof meanings)[number];

/** Returns the filters with the searched text in another filter's place. */
const meaning = ({ q, ...others }: EventFilters, as: Meaning): EventFilters => ({ ...others, [as]: q });

/** Returns `q`, and before it those of the other meanings under which the text may find an event. */
async function meaningsOf(filters: EventFilters, signal: AbortSignal): Promise<Meaning[]> {
  const { q } = filters;
  if (!q || (idIn('evt', q) ?? idIn('whd', q))) return ['q'];
  const finds = async (as: Meaning) => {
    if (as === 'q' || filters[as]) return as === 'q';
    const page = await unlessRefused(searchEvents(meaning(filters, as), { limit: 1, cursor: undefined }, signal));
    return page.data.length > 0 || (page.hasMore && q.endsWith('*'));
  };
  const found = await Promise.all(meanings.map(finds));
  return meanings.filter((_, i) => found[i]);
}

export function EventsScreen() {
  const { team } = useSession();
  const filters = useFilters(...names);
  // A search of payloads costs the server too much to repeat.
  const live = useLive() && !filters.q;
  const { searchIn } = useFilters('searchIn');
  const [offered, setOffered] = useState<Meaning[]>([]);
  const chosenOf = (possible: Meaning[]) => possible.find((as) => as === searchIn) ?? possible[0] ?? 'q';
  const load = async (page: PageRequest, signal: AbortSignal) => {
    const possible = await meaningsOf(filters, signal);
    if (!signal.aborted) setOffered(possible);
    return searchEvents(filters.q ? meaning(filters, chosenOf(possible)) : filters, page, signal);
  };
  const query = usePage([filters, searchIn], load, { pollMs: live ? often : 0 });
  return (
    <Screen title={t('nav.events')} description={t('event.list.description')}>
      <Card flush>
        <FilterBar>
          <TextFilter search name="q" label={t('event.search')} clears="searchIn" />
          {offered.length > 1 && (
            <Segmented label={t('event.searchIn')} value={chosenOf(offered)} options={offered.map((as) => [as, t(`event.searchIn.${as}`)] as const)} onChange={(as) => setFilters({ searchIn: as })} />
          )}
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
