import type { EventSummary } from '../api/types';
import { eventHref } from '../app/links';
import { TenantLink } from '../endpoints/links';
import { t } from '../i18n';
import { Chips } from '../ui/Badge';
import { Table } from '../ui/Table';
import { Time } from '../ui/Time';
import { useArrivals } from './live';

export function EventTable({ events, showTenant }: { events: EventSummary[]; showTenant: boolean }) {
  const linkClass = useArrivals(events);
  return (
    <Table
      label={t('nav.events')}
      rows={events}
      rowKey={({ id }) => id}
      rowHref={({ id }) => eventHref(id)}
      columns={[
        { name: t('column.eventType'), kind: 'main', cell: ({ id, field }) => <a class={linkClass(id)} href={eventHref(id)}>{field}</a> },
        showTenant && { name: t('column.tenant'), cell: ({ tenant }) => <TenantLink id={tenant} /> },
        events.some(({ tags }) => tags.length > 0) && { name: t('event.tags'), cell: ({ tags }) => tags.length > 0 && <Chips values={tags} max={2} /> },
        { name: 'ID', cell: ({ id }) => <span class="muted mono small">{id}</span> },
        { name: t('history.time'), kind: 'time', cell: ({ createdAt }) => <Time at={createdAt} /> },
      ]}
    />
  );
}
