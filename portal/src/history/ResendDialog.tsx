import { useEffect, useRef, useState } from 'preact/hooks';
import { newIdempotencyKey } from '../api/client';
import { getDelivery, redeliver } from '../api/deliveries';
import { ApiError, asError, describe } from '../api/error';
import type { Delivery } from '../api/types';
import { useAction } from '../api/useAction';
import { refreshAll } from '../api/useQuery';
import { t } from '../i18n';
import { ResendResult, type Tally } from '../recovery/ResendResult';
import { Button } from '../ui/Button';
import { Dialog } from '../ui/Dialog';
import { ErrorNotice, Notice } from '../ui/Notice';

interface Props {
  deliveries: Delivery[];
  /** Called with each delivery that has been resent, and its copy. */
  onResent: (id: string, copy: Delivery) => void;
  onClose: () => void;
}

/** A delivery and its copies are one event for one endpoint, which is enough to send once. */
const targetOf = ({ eventId, endpointId }: Delivery) => `${eventId} ${endpointId}`;

async function tallyOf(id: string, signal: AbortSignal): Promise<Tally> {
  const { status, attempt } = await getDelivery(id, signal);
  return { created: 1, pending: 0, succeeded: 0, failed: 0, [status]: 1, retrying: status === 'pending' && attempt > 0 };
}

/** Asks, resends deliveries oldest first, and follows the copies. One that is refused does not stop the rest, and trying again doubles none. */
export function ResendDialog({ deliveries, onResent, onClose }: Props) {
  const [{ key, chosen, total }] = useState(() => ({ key: newIdempotencyKey(), chosen: deliveries.toReversed(), total: new Set(deliveries.map(targetOf)).size }));
  const copies = useRef(new Map<string, Delivery>()).current;
  const [done, setDone] = useState(0);
  const [refusals, setRefusals] = useState<string[]>([]);
  const closed = useRef(false);
  useEffect(() => () => void (closed.current = true), []);

  const resend = useAction(async () => {
    const refused = new Map<string, string>();
    setRefusals([]);
    for (const delivery of chosen) {
      const target = targetOf(delivery);
      if (closed.current || refused.has(target)) continue;
      try {
        const copy = copies.get(target) ?? (await redeliver(delivery.id, `${key}-${delivery.id}`));
        setDone(copies.set(target, copy).size);
        onResent(delivery.id, copy);
      } catch (error) {
        if (!(error instanceof ApiError) || error.temporary) throw error;
        refused.set(target, error.status === 409 ? t('resend.inactive') : describe(asError(error)));
      }
    }
    refreshAll();
    setRefusals([...refused.values()]);
  });

  const result = <ResendResult ids={[...copies.values()].map(({ id }) => id)} load={tallyOf} refused={refusals.length} />;
  if (done === total && !resend.busy) {
    return (
      <Dialog title={t('resend.resent', { count: total })} onClose={onClose} footer={<Button onClick={onClose}>{t('action.done')}</Button>}>
        {result}
      </Dialog>
    );
  }

  const received = chosen.filter(({ status }) => status === 'succeeded').length;
  const recovered = new Set(chosen.filter(({ status, resolvedBy }) => status === 'failed' && resolvedBy).map(targetOf)).size;
  const failed = refusals.length > 0 || resend.error;
  const footer = (
    <>
      <Button onClick={onClose}>{t(resend.busy ? 'resend.stop' : failed ? 'action.done' : 'action.cancel')}</Button>
      <Button submit kind="primary" icon="resend" busy={resend.busy}>{t(failed ? 'action.retry' : 'resend.action')}</Button>
    </>
  );
  return (
    <Dialog title={t('resend.title', { count: total })} onClose={onClose} onSubmit={resend.run} footer={footer}>
      <p>{t('resend.text', { count: total })}</p>
      {total < chosen.length && <p class="muted">{t('resend.merged')}</p>}
      {received > 0 && <Notice tone="warning">{t('resend.duplicates', { count: received })}</Notice>}
      {recovered > 0 && <Notice tone="warning">{t('resend.recovered', { count: recovered })}</Notice>}
      {total > 1 && (resend.busy || failed) && (
        <>
          <progress max={total} value={done} aria-label={t('resend.action')} />
          <p class="muted small" role="status">{t('resend.progress', { done, total })}</p>
        </>
      )}
      {refusals.length > 0 && (
        <Notice tone="bad" role="alert" title={t('resend.refused', { count: refusals.length })}>
          {[...new Set(refusals)].map((cause) => <p key={cause}>{cause}</p>)}
        </Notice>
      )}
      {refusals.length > 0 && done > 0 && result}
      <ErrorNotice error={resend.error} />
    </Dialog>
  );
}
