import type { Endpoint } from '../api/types';
import { endpointHref } from '../app/links';
import { t } from '../i18n';
import { Badge, Chips } from '../ui/Badge';
import { Table } from '../ui/Table';
import { RelativeTime } from '../ui/Time';
import { causeOf } from './Diagnosis';
import { HealthBadge, isEditable } from './health';
import { TenantLink } from './links';

export function Subscriptions({ events, max }: { events: string[]; max?: number }) {
  return events.length === 1 && events[0] === '*' ? <span>{t('events.all')}</span> : <Chips values={events} max={max} />;
}

function Name({ endpoint }: { endpoint: Endpoint }) {
  return (
    <>
      <div class="row">
        <a class="title" href={endpointHref(endpoint.id)}>{endpoint.name}</a>
        {!isEditable(endpoint) && <Badge>Kubernetes</Badge>}
      </div>
      <div class="muted small mono truncate" title={endpoint.url}>{endpoint.url}</div>
    </>
  );
}

function Trouble({ endpoint }: { endpoint: Endpoint }) {
  const { diagnosis, failureCount, failingSince } = endpoint;
  if (!diagnosis) return null;
  return (
    <div>
      <div class="small">{causeOf(diagnosis)}</div>
      {failingSince && <div class="muted small">{t('endpoint.failures', { count: failureCount })} <RelativeTime at={failingSince} /></div>}
    </div>
  );
}

export function EndpointTable({ endpoints, showTenant }: { endpoints: Endpoint[]; showTenant: boolean }) {
  return (
    <Table
      label={t('nav.endpoints')}
      rows={endpoints}
      rowKey={({ id }) => id}
      rowHref={({ id }) => endpointHref(id)}
      columns={[
        { name: t('column.endpoint'), kind: 'main', cell: (endpoint) => <Name endpoint={endpoint} /> },
        { name: t('column.health'), kind: 'status', cell: (endpoint) => <HealthBadge endpoint={endpoint} /> },
        showTenant && { name: t('column.tenant'), cell: ({ tenant }) => <TenantLink id={tenant} /> },
        { name: t('nav.events'), cell: ({ events }) => <Subscriptions events={events} max={2} /> },
        endpoints.some(({ diagnosis }) => diagnosis) && { name: t('column.problem'), cell: (endpoint) => <Trouble endpoint={endpoint} /> },
      ]}
    />
  );
}
