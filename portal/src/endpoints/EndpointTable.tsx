import type { Endpoint } from '../api/types';
import { seldom } from '../api/useQuery';
import { endpointHref } from '../app/links';
import { t } from '../i18n';
import { Badge, Chips } from '../ui/Badge';
import { Table } from '../ui/Table';
import { RelativeTime } from '../ui/Time';
import { causeOf, failureOf } from './Diagnosis';
import { HealthBadge, isEditable } from './health';
import { TenantLink } from './links';
import { isSlowed, NextAttempt, RetryNow, WaitingCount } from './slowed';

/** Each count of what waits is a request, so a list in which many endpoints are slowed counts only the first of them. */
const maxCountedRows = 10;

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

function Trouble({ endpoint, counted }: { endpoint: Endpoint; counted: boolean }) {
  const { diagnosis, failureCount, failingSince } = endpoint;
  if (!diagnosis) return null;
  return (
    <div>
      <div class="small">{failureOf(diagnosis) ?? causeOf(diagnosis)}</div>
      {failingSince && <div class="muted small">{t('endpoint.failures', { count: failureCount })} <RelativeTime at={failingSince} /></div>}
      {isSlowed(endpoint) && (
        <div class="slowed-row">
          <div class="muted small"><NextAttempt endpoint={endpoint} /> {counted && <WaitingCount endpoint={endpoint} pollMs={seldom} />}</div>
          <RetryNow small endpoint={endpoint} />
        </div>
      )}
    </div>
  );
}

export function EndpointTable({ endpoints, showTenant }: { endpoints: Endpoint[]; showTenant: boolean }) {
  const counted = endpoints.filter(isSlowed).slice(0, maxCountedRows);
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
        endpoints.some(({ diagnosis }) => diagnosis) && { name: t('column.problem'), cell: (endpoint) => <Trouble endpoint={endpoint} counted={counted.includes(endpoint)} /> },
      ]}
    />
  );
}
