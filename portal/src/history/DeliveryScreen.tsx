import { useState } from 'preact/hooks';
import { getDelivery, listDeliveries } from '../api/deliveries';
import { getEndpoint } from '../api/endpoints';
import { hasStatus } from '../api/error';
import { getEvent } from '../api/events';
import type { Delivery, DeliveryWithAttempts } from '../api/types';
import { often, seldom, useQuery } from '../api/useQuery';
import { deliveryHref, endpointHref, eventHref } from '../app/links';
import { navigate } from '../app/router';
import { useSession } from '../app/session';
import { EndpointLink, TenantLink } from '../endpoints/links';
import { t } from '../i18n';
import { JsonView } from '../json/JsonView';
import { PendingActions } from '../recovery/waiting';
import { Button, LinkButton } from '../ui/Button';
import { Card } from '../ui/Card';
import { Copyable } from '../ui/CopyButton';
import { Fact, Facts } from '../ui/Facts';
import { Notice } from '../ui/Notice';
import { Screen } from '../ui/Screen';
import { Loaded, LoadedScreen } from '../ui/states';
import { canResend } from './DeliveryTable';
import { DeliveryBadge } from './outcome';
import { ResendDialog } from './ResendDialog';
import { Timeline } from './Timeline';

const parent = () => ({ href: '#/deliveries', label: t('nav.deliveries') });

/** Tells that a failure has been put right by another delivery of the same event, or is about to be. */
function Resolution({ delivery: { id, eventId, endpointId } }: { delivery: Delivery }) {
  const copies = useQuery(id, (signal) => listDeliveries({ eventId, endpointId, limit: 25 }, signal), seldom).data?.data ?? [];
  const copy = copies.find(({ status }) => status === 'succeeded') ?? copies.find(({ status }) => status === 'pending');
  if (!copy) return null;
  const succeeded = copy.status === 'succeeded';
  return (
    <Notice tone={succeeded ? 'good' : 'info'} actions={<LinkButton small href={deliveryHref(copy.id)}>{t('delivery.openCopy')}</LinkButton>}>
      {t(succeeded ? 'delivery.resolved' : 'delivery.resolving')}
    </Notice>
  );
}

function Payload({ eventId }: { eventId: string }) {
  const event = useQuery(eventId, (signal) => getEvent(eventId, signal));
  return (
    <Card title={t('request.published')}>
      <Loaded query={event}>{({ payload }) => <JsonView text={payload} label={t('request.published')} fileName={`${eventId}.json`} />}</Loaded>
    </Card>
  );
}

function Details({ delivery }: { delivery: DeliveryWithAttempts }) {
  const { team, canManage } = useSession();
  const { id, endpointId, eventId, redeliveryOf, status } = delivery;
  const [resending, setResending] = useState(false);
  const endpoint = useQuery(endpointId, (signal) => getEndpoint(endpointId, signal), seldom);
  const inactive = endpoint.data?.active === false;
  const resendable = canManage && canResend(delivery) && !inactive && !hasStatus(endpoint.error, 404);
  const resend = resendable && <Button kind={status === 'failed' && !delivery.resolvedBy ? 'primary' : 'plain'} icon="resend" onClick={() => setResending(true)}>{t('resend.action')}</Button>;
  return (
    <Screen
      parent={parent()}
      title={delivery.field}
      badges={<DeliveryBadge delivery={delivery} />}
      description={<Copyable text={id} what={t('delivery.id')} />}
      actions={canManage && status === 'pending' ? <PendingActions delivery={delivery} endpoint={endpoint.data} /> : resend}
    >
      {status === 'failed' && <Resolution delivery={delivery} />}
      {status === 'failed' && inactive && (
        <Notice tone="warning" actions={<LinkButton small href={endpointHref(endpointId)}>{t('delivery.openEndpoint')}</LinkButton>}>{t('delivery.inactive')}</Notice>
      )}
      <Card title={t('delivery.attempts')}><Timeline delivery={delivery} paused={endpoint.data?.paused === true} /></Card>
      <div class="halves top">
        <Card title={t('history.details')}>
          <Facts>
            <Fact name={t('column.endpoint')}><EndpointLink id={endpointId} /></Fact>
            <Fact name={t('column.tenant')}>{team && <TenantLink id={delivery.tenant} />}</Fact>
            <Fact name={t('history.event')}><a class="subtle mono small" href={eventHref(eventId)}>{eventId}</a></Fact>
            <Fact name={t('delivery.copyOf')}>{redeliveryOf && <a class="subtle mono small" href={deliveryHref(redeliveryOf)}>{redeliveryOf}</a>}</Fact>
          </Facts>
        </Card>
        <Payload eventId={eventId} />
      </div>
      {resending && <ResendDialog deliveries={[delivery]} onResent={(_, copy) => navigate(deliveryHref(copy.id))} onClose={() => setResending(false)} />}
    </Screen>
  );
}

export function DeliveryScreen({ id }: { id: string }) {
  const [ended, setEnded] = useState(false);
  const load = async (signal: AbortSignal) => {
    const delivery = await getDelivery(id, signal);
    setEnded(delivery.status !== 'pending');
    return delivery;
  };
  const query = useQuery(id, load, ended ? 0 : often / 2);
  return <LoadedScreen title={t('history.delivery')} parent={parent()} query={query}>{(delivery) => <Details delivery={delivery} />}</LoadedScreen>;
}
