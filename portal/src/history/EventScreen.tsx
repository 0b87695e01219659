import { getEvent } from '../api/events';
import { useEventTypes } from '../api/eventTypes';
import type { EventWithPayload } from '../api/types';
import { useQuery } from '../api/useQuery';
import { eventTypeHref } from '../app/links';
import { href } from '../app/router';
import { useSession } from '../app/session';
import { TenantLink } from '../endpoints/links';
import { t } from '../i18n';
import { JsonView } from '../json/JsonView';
import { Card } from '../ui/Card';
import { Copyable } from '../ui/CopyButton';
import { Fact, Facts } from '../ui/Facts';
import { Screen } from '../ui/Screen';
import { LoadedScreen } from '../ui/states';
import { Time } from '../ui/Time';
import { EventDeliveries, SkippedEndpoints } from './Routing';

const parent = () => ({ href: '#/events', label: t('nav.events') });

function Details({ event: { id, field, tenant, tags, idempotencyKey, createdAt, payload } }: { event: EventWithPayload }) {
  const { team } = useSession();
  const type = useEventTypes().data?.find((known) => known.field === field);
  return (
    <Screen parent={parent()} title={field} description={<Copyable text={id} what={t('event.id')} />}>
      <div class="halves top">
        <Card title={t('history.payload')}><JsonView text={payload} label={t('history.payload')} fileName={`${id}.json`} /></Card>
        <Card title={t('history.details')}>
          <Facts>
            <Fact name={t('column.eventType')}>{type ? <a class="subtle" href={eventTypeHref(field)}>{field}</a> : field}</Fact>
            <Fact name={t('column.tenant')}>{team && <TenantLink id={tenant} />}</Fact>
            <Fact name={t('event.published')}><Time full at={createdAt} /></Fact>
            <Fact name={t('event.tags')}>
              {tags.length > 0 && <span class="chips">{tags.map((tag) => <a key={tag} class="chip mono" href={href('/events', { tag })}>{tag}</a>)}</span>}
            </Fact>
            <Fact name={t('event.key')}>{idempotencyKey && <Copyable text={idempotencyKey} what={t('event.key')} />}</Fact>
          </Facts>
        </Card>
      </div>
      <EventDeliveries eventId={id} />
      <SkippedEndpoints eventId={id} />
    </Screen>
  );
}

export function EventScreen({ id }: { id: string }) {
  const query = useQuery(id, (signal) => getEvent(id, signal));
  return <LoadedScreen title={t('history.event')} parent={parent()} query={query}>{(event) => <Details event={event} />}</LoadedScreen>;
}
