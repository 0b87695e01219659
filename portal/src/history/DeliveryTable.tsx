import type { Delivery } from '../api/types';
import { deliveryHref } from '../app/links';
import { EndpointLink, TenantLink } from '../endpoints/links';
import { t } from '../i18n';
import { formatDuration } from '../i18n/format';
import { Table, type Column } from '../ui/Table';
import { RelativeTime, Time } from '../ui/Time';
import { useArrivals } from './live';
import { DeliveryBadge, Result } from './outcome';

export interface Selection {
  ids: ReadonlySet<string>;
  set: (ids: ReadonlySet<string>) => void;
}

/** One that is still pending will be sent anyway. */
export const canResend = ({ status }: Delivery): boolean => status !== 'pending';

function selectColumn(deliveries: Delivery[], { ids, set }: Selection): Column<Delivery> {
  const choices = deliveries.filter(canResend).map(({ id }) => id);
  const all = choices.length > 0 && choices.every((id) => ids.has(id));
  const toggle = (id: string) => set(new Set(ids.has(id) ? [...ids].filter((other) => other !== id) : [...ids, id]));
  return {
    name: t('resend.select'),
    kind: 'select',
    head: (
      <label class="row-check">
        <input type="checkbox" checked={all} indeterminate={!all && ids.size > 0} disabled={choices.length === 0} onChange={() => set(new Set(all ? [] : choices))} />
        <span class="visually-hidden">{t('resend.selectAll')}</span>
      </label>
    ),
    cell: (delivery) => (
      <label class="row-check">
        <input type="checkbox" aria-label={t('resend.selectOne', { field: delivery.field, id: delivery.id })} checked={ids.has(delivery.id)} disabled={!canResend(delivery)} onChange={() => toggle(delivery.id)} />
      </label>
    ),
  };
}

function Attempts({ delivery: { attempt, durationMs, nextRetryAt } }: { delivery: Delivery }) {
  if (attempt === 0) return <span class="muted">–</span>;
  return (
    <span class="nowrap">
      {attempt}
      <span class="muted small"> · {nextRetryAt ? <>{t('delivery.next')} <RelativeTime at={nextRetryAt} /></> : formatDuration(durationMs ?? 0)}</span>
    </span>
  );
}

interface Props {
  deliveries: Delivery[];
  showEndpoint: boolean;
  showTenant: boolean;
  selection?: Selection;
}

export function DeliveryTable({ deliveries, showEndpoint, showTenant, selection }: Props) {
  const linkClass = useArrivals(deliveries);
  const name = ({ id, field, redeliveryOf }: Delivery) => (
    <>
      <a class={linkClass(id)} href={deliveryHref(id)}>{field}</a>
      {redeliveryOf && <span class="muted small nowrap"> · {t('delivery.resent')}</span>}
    </>
  );
  return (
    <Table
      label={t('nav.deliveries')}
      rows={deliveries}
      rowKey={({ id }) => id}
      rowHref={({ id }) => deliveryHref(id)}
      columns={[
        selection ? selectColumn(deliveries, selection) : false,
        { name: t('column.eventType'), kind: 'main', cell: name },
        { name: t('history.status'), kind: 'status', cell: (delivery) => <DeliveryBadge delivery={delivery} /> },
        showTenant && { name: t('column.tenant'), cell: ({ tenant }) => <TenantLink id={tenant} /> },
        showEndpoint && { name: t('column.endpoint'), cell: ({ endpointId }) => <EndpointLink id={endpointId} /> },
        { name: t('attempt.response'), cell: (delivery) => <Result {...delivery} /> },
        { name: t('delivery.attempts'), cell: (delivery) => <Attempts delivery={delivery} /> },
        { name: t('history.time'), kind: 'time', cell: ({ createdAt }) => <Time at={createdAt} /> },
      ]}
    />
  );
}
