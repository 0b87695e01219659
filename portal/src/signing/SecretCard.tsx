import { useState } from 'preact/hooks';
import { api, data, newIdempotencyKey } from '../api/client';
import { byId } from '../api/endpoints';
import { isUnanswered } from '../api/error';
import { getTagged } from '../api/tagged';
import type { Endpoint } from '../api/types';
import { useAction } from '../api/useAction';
import { often, refreshAll, useQuery } from '../api/useQuery';
import { useSession } from '../app/session';
import { isEditable } from '../endpoints/health';
import { t } from '../i18n';
import { formatDayAndClock } from '../i18n/format';
import { Button } from '../ui/Button';
import { Card } from '../ui/Card';
import { CopyButton } from '../ui/CopyButton';
import { Confirm } from '../ui/Dialog';
import { Select } from '../ui/fields';
import { ErrorNotice, Notice } from '../ui/Notice';
import { toast } from '../ui/Toasts';

const overlaps = ['24h', '1h', '0s'] as const;

const isLost = (endpoint: Endpoint) => endpoint.diagnosis?.code === 'secret_lost';

const readSecret = async (id: string) => (await data(api.GET('/webhook-endpoints/{id}/secret', { params: byId(id) }))).secret ?? '';

const describeOverlap = ({ until }: NonNullable<Endpoint['rotation']>) => (until ? t('secret.previous.until', { time: formatDayAndClock(until) }) : t('secret.previous.open'));

/** Holds the secret that is on the screen, and reads it again when the endpoint's ETag says that it may have been rotated. */
function useShownSecret(endpoint: Endpoint) {
  const [shown, setShown] = useState<{ secret: string; etag?: string }>();
  const read = async (signal?: AbortSignal) => {
    const { etag } = await getTagged(endpoint.id, signal);
    return { etag, secret: await readSecret(endpoint.id) };
  };
  const [stale, setStale] = useState(false);
  const follow = async (signal: AbortSignal) => {
    if (!shown || !isEditable(endpoint)) return;
    const { etag } = await getTagged(endpoint.id, signal);
    const changed = stale || (shown.etag ?? etag) !== etag;
    setStale(changed);
    const current = changed ? await read(signal) : { ...shown, etag };
    if (signal.aborted) return;
    setShown(current);
    setStale(false);
  };
  useQuery(shown?.secret ?? '', follow, shown ? often : 0);
  const show = (next: typeof shown) => {
    setShown(next);
    setStale(false);
  };
  return {
    secret: (!stale && shown?.secret) || null,
    toggle: async () => show(shown && !stale ? undefined : await read()),
    replace: (secret: string | null) => show(secret ? { secret } : undefined),
    /** Hides the secret until it has been read again. */
    doubt: () => setStale(true),
  };
}

type ShownSecret = ReturnType<typeof useShownSecret>;

function RotateDialog({ endpoint, shown, onClose }: { endpoint: Endpoint; shown: ShownSecret; onClose: () => void }) {
  const [overlap, setOverlap] = useState<(typeof overlaps)[number]>('24h');
  // Trying again after a lost reply must not rotate twice, which would retire the receiver's secret at once.
  // So the key stays, and the overlap can no longer be changed.
  const [key] = useState(newIdempotencyKey);
  const [unanswered, setUnanswered] = useState(false);
  const rotate = async () => {
    const headers = { 'Idempotency-Key': `${key}-${overlap}` };
    try {
      shown.replace((await data(api.POST('/webhook-endpoints/{id}/rotate-secret', { params: byId(endpoint.id), headers, body: { overlap } }))).secret);
      toast(t('secret.rotated'));
    } catch (thrown) {
      if (isUnanswered(thrown)) {
        setUnanswered(true);
        shown.doubt();
      }
      throw thrown;
    } finally {
      refreshAll();
    }
  };
  const running = unanswered ? null : endpoint.rotation;
  const title = t(endpoint.signingKeyType === 'Ed25519' ? 'secret.rotateKeys.title' : 'secret.rotate.title');
  return (
    <Confirm danger title={title} confirm={t(running ? 'secret.rotate.anyway' : 'secret.rotate')} act={rotate} onClose={onClose}>
      {running && <Notice tone="warning" title={t('secret.running')}>{`${describeOverlap(running)} ${t('secret.running.text')}`}</Notice>}
      <p>{t(unanswered ? 'secret.rotate.unanswered' : isLost(endpoint) ? 'secret.rotate.lost' : 'secret.rotate.text')}</p>
      {!isLost(endpoint) && !unanswered && (
        <Select label={t(running ? 'secret.overlap.current' : 'secret.overlap')} hint={t('secret.overlap.hint')} value={overlap} options={overlaps.map((value) => [value, t(`secret.overlap.${value}`)] as const)} onChange={setOverlap} />
      )}
    </Confirm>
  );
}

function Secret({ endpoint, shown: { secret, toggle } }: { endpoint: Endpoint; shown: ShownSecret }) {
  const { canManage } = useSession();
  const reveal = useAction(toggle);
  if (isLost(endpoint) && !secret) return <p class="muted">{t('cause.secret_lost')}</p>;
  if (!canManage) return <p class="muted">{t('secret.readOnly')}</p>;
  if (!isEditable(endpoint) && !secret) return <p class="muted">{t('secret.managed')}</p>;
  return (
    <>
      <div class="secret">
        {secret ? <code>{secret}</code> : <code class="muted truncate" aria-hidden="true">{'•'.repeat(32)}</code>}
        {isEditable(endpoint) && <Button kind="quiet" icon="eye" busy={reveal.busy} onClick={reveal.run}>{t(secret ? 'secret.hide' : 'secret.show')}</Button>}
        <CopyButton text={secret ?? (() => readSecret(endpoint.id))} what={t('secret.title')} />
      </div>
      {!isEditable(endpoint) && <p class="hint">{t('secret.once')}</p>}
      <ErrorNotice error={reveal.error} />
    </>
  );
}

export function SecretCard({ endpoint }: { endpoint: Endpoint }) {
  const { canManage } = useSession();
  const shown = useShownSecret(endpoint);
  const [rotating, setRotating] = useState(false);
  const { publicKey } = endpoint;
  const asymmetric = endpoint.signingKeyType === 'Ed25519';
  return (
    <Card
      title={t(asymmetric ? 'secret.publicKey' : 'secret.title')}
      description={t(asymmetric ? 'secret.publicKey.text' : 'secret.text')}
      actions={canManage && <Button icon="resend" onClick={() => setRotating(true)}>{t('secret.rotate')}</Button>}
    >
      {!asymmetric && <Secret {...{ endpoint, shown }} />}
      {asymmetric && (publicKey ? <div class="secret"><code>{publicKey}</code><CopyButton text={publicKey} what={t('secret.publicKey')} /></div> : <p class="muted">{t('cause.not_ready')}</p>)}
      {endpoint.rotation && <Notice tone="info">{describeOverlap(endpoint.rotation)}</Notice>}
      {rotating && <RotateDialog endpoint={endpoint} shown={shown} onClose={() => setRotating(false)} />}
    </Card>
  );
}
