import type { ComponentChildren } from 'preact';
import { api, body } from '../api/client';
import { getDelivery, listDeliveries } from '../api/deliveries';
import { idIn } from '../api/events';
import { findOne, pageOf, unlessRefused } from '../api/findOne';
import type { Delivery } from '../api/types';
import type { Page } from '../api/usePage';
import { useQuery, type QueryResult } from '../api/useQuery';
import { href } from '../app/router';
import { EndpointTable } from '../endpoints/EndpointTable';
import { DeliveryTable } from '../history/DeliveryTable';
import { searchEvents, type EventFilters } from '../history/EventsScreen';
import { EventTable } from '../history/EventTable';
import { t } from '../i18n';
import { LinkButton } from '../ui/Button';
import { Card } from '../ui/Card';
import { TextFilter, useFilters } from '../ui/filters';
import { Screen } from '../ui/Screen';
import { Empty, Loaded, Loading } from '../ui/states';
import { TenantTable } from './TenantTable';

const firstPage = { limit: 5, cursor: undefined };

/** Searches one kind of thing. */
function useFound<T>(q: string, wanted: boolean, load: (signal: AbortSignal) => Promise<Page<T>>): QueryResult<Page<T>> {
  return useQuery(q, async (signal) => (wanted ? unlessRefused(load(signal)) : pageOf<T>([])));
}

const hasNews = ({ data, error }: QueryResult<Page<unknown>>) => Boolean(error ?? (data && (data.data.length > 0 || data.hasMore)));

function Group<T>({ title, query, all, children }: { title: string; query: QueryResult<Page<T>>; all: string; children: (rows: T[]) => ComponentChildren }) {
  if (!hasNews(query)) return null;
  return (
    <Card flush title={title} actions={query.data?.hasMore && <LinkButton small href={all}>{t(query.data.data.length ? 'history.seeAll' : 'list.keepSearching')}</LinkButton>}>
      <Loaded query={query}>{({ data }) => (data.length ? children(data) : <Empty icon="search" title={t('list.nothingYet')} />)}</Loaded>
    </Card>
  );
}

function Results({ q }: { q: string }) {
  const [eventId, deliveryId] = [idIn('evt', q), idIn('whd', q)];
  const text = !eventId && !deliveryId;
  const events = (filters: EventFilters) => (signal: AbortSignal) => searchEvents(filters, firstPage, signal);
  const tenants = useFound(q, text, (signal) => body(api.GET('/tenants', { params: { query: { ...firstPage, q } }, signal })));
  const endpoints = useFound(q, text, (signal) => body(api.GET('/webhook-endpoints', { params: { query: { ...firstPage, q } }, signal })));
  const deliveries = useFound(q, !text, (signal) => (deliveryId ? findOne<Delivery>(getDelivery(deliveryId, signal)) : listDeliveries({ ...firstPage, eventId }, signal)));
  const eventGroups = [
    ['tag', t('search.tag'), useFound(q, text, events({ tag: q }))],
    ['idempotencyKey', t('search.key'), useFound(q, text, events({ idempotencyKey: q }))],
    ['field', t('search.field'), useFound(q, text, events({ field: q }))],
    ['q', t(text ? 'search.payload' : 'history.event'), useFound(q, true, events({ q }))],
  ] as const;
  const queries = [tenants, endpoints, deliveries, ...eventGroups.map(([, , query]) => query)];
  const searching = queries.some(({ data, error }) => !data && !error);
  return (
    <>
      <Group title={t('nav.tenants')} query={tenants} all={href('/tenants', { q })}>{(rows) => <TenantTable tenants={rows} />}</Group>
      <Group title={t('nav.endpoints')} query={endpoints} all={href('/endpoints', { q })}>{(rows) => <EndpointTable endpoints={rows} showTenant />}</Group>
      {eventGroups.map(([name, title, query]) => (
        <Group key={name} title={title} query={query} all={href('/events', { [name]: q, searchIn: name === 'q' ? name : null })}>{(rows) => <EventTable events={rows} showTenant />}</Group>
      ))}
      <Group title={t('nav.deliveries')} query={deliveries} all={href('/deliveries', { q })}>{(rows) => <DeliveryTable deliveries={rows} showEndpoint showTenant />}</Group>
      {searching && <Card flush><Loading /></Card>}
      <div role="status">
        {!searching && !queries.some(hasNews) && <Card flush><Empty icon="search" title={t('search.none')} text={t('search.none.text')} /></Card>}
      </div>
    </>
  );
}

export function SearchScreen() {
  const { q } = useFilters('q');
  return (
    <Screen title={t('nav.search')} description={t('search.description')}>
      <div class="search-box" role="search"><TextFilter search name="q" label={t('search.label')} /></div>
      {q ? <Results key={q} q={q} /> : <Card flush><Empty icon="search" title={t('search.start')} text={t('search.start.text')} /></Card>}
    </Screen>
  );
}
