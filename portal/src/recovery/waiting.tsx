import { useEffect, useState } from 'preact/hooks';
import { now } from '../api/clock';
import { getStats } from '../api/endpoints';
import { cancelDelivery, retryDelivery, retryEndpoint } from '../api/recovery';
import type { Delivery, Endpoint } from '../api/types';
import { useAction } from '../api/useAction';
import { often, useQuery } from '../api/useQuery';
import { t } from '../i18n';
import { hour } from '../i18n/format';
import { Button } from '../ui/Button';
import { Confirm } from '../ui/Dialog';
import { ErrorNotice, Notice } from '../ui/Notice';
import { toastError } from '../ui/Toasts';

// Deliveries that wait: how many there are, and sending or cancelling them ahead of their time.

/** Returns how many deliveries wait for an endpoint. The period is short, since only the backlog is of interest. */
export async function countWaiting(id: string, signal: AbortSignal): Promise<number> {
  return (await getStats(id, { since: new Date(now() - hour).toISOString(), interval: 'hour' }, signal)).backlog.waiting;
}

/** Whether a pause, a suspension or a fault keeps every delivery waiting, so that a retry would do nothing. */
export const isHeld = ({ ready, paused, tenantSuspended }: Endpoint): boolean => !ready || paused || tenantSuspended;

/** It reports no success, since the attempt may fail. What is on the screen shows the outcome. */
export function RetryButton({ retry, small }: { retry: () => Promise<void>; small?: boolean }) {
  const action = useAction(retry, toastError);
  return <Button icon="resend" small={small} busy={action.busy} onClick={action.run}>{t('retry.now')}</Button>;
}

/** Tells of the deliveries that a resend leaves alone, and offers to send them now. */
export function WaitingNotice({ endpoint, count, onGone }: { endpoint: Endpoint; count: number; onGone: () => void }) {
  const waiting = useQuery(endpoint.id, (signal) => countWaiting(endpoint.id, signal), often).data ?? count;
  const [asked, setAsked] = useState(false);
  const retry = useAction(async () => {
    await retryEndpoint(endpoint.id);
    setAsked(true);
  });
  // eslint-disable-next-line react-hooks/exhaustive-deps -- Only a change of the count matters.
  useEffect(() => (waiting === 0 ? onGone() : undefined), [waiting]);
  if (waiting === 0) return null;
  const held = isHeld(endpoint);
  const heldUntil = endpoint.tenantSuspended ? 'remedy.suspended' : endpoint.paused ? 'recover.paused' : 'remedy.not_ready';
  return (
    <>
      <Notice tone="info" icon="clock" role="status" title={t('waiting.title', { count: waiting })}>
        <p>{t(held ? heldUntil : asked ? 'waiting.asked' : 'waiting.text')}</p>
      </Notice>
      {!held && <div><Button icon="send" busy={retry.busy} onClick={retry.run}>{t('waiting.sendNow', { count: waiting })}</Button></div>}
      <ErrorNotice error={retry.error} />
    </>
  );
}

/** What can be done with a pending delivery. Its endpoint is undefined until it is loaded. */
export function PendingActions({ delivery: { id }, endpoint }: { delivery: Delivery; endpoint: Endpoint | undefined }) {
  const [cancelling, setCancelling] = useState(false);
  return (
    <>
      {endpoint && !isHeld(endpoint) && <RetryButton retry={() => retryDelivery(id)} />}
      <Button icon="close" onClick={() => setCancelling(true)}>{t('cancel.open')}</Button>
      {cancelling && (
        <Confirm danger title={t('cancel.title')} confirm={t('cancel.confirm')} act={() => cancelDelivery(id)} onClose={() => setCancelling(false)}>
          <p>{t('cancel.text')}</p>
        </Confirm>
      )}
    </>
  );
}
