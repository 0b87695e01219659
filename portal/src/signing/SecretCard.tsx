import { useState } from 'preact/hooks';
import { api, data, newIdempotencyKey } from '../api/client';
import { byId } from '../api/endpoints';
import type { Endpoint } from '../api/types';
import { useAction } from '../api/useAction';
import { refreshAll } from '../api/useQuery';
import { useSession } from '../app/session';
import { isEditable } from '../endpoints/health';
import { t } from '../i18n';
import { Button } from '../ui/Button';
import { Card } from '../ui/Card';
import { CopyButton } from '../ui/CopyButton';
import { Confirm } from '../ui/Dialog';
import { Select } from '../ui/fields';
import { ErrorNotice } from '../ui/Notice';
import { toast } from '../ui/Toasts';

const overlaps = ['24h', '1h', '0s'] as const;

const isLost = (endpoint: Endpoint) => endpoint.diagnosis?.code === 'secret_lost';

function RotateDialog({ endpoint, onRotated, onClose }: { endpoint: Endpoint; onRotated: (secret: string | null) => void; onClose: () => void }) {
  const [overlap, setOverlap] = useState<(typeof overlaps)[number]>('24h');
  // Trying again after a lost reply must not rotate twice, which would retire the receiver's secret at once.
  const [key] = useState(newIdempotencyKey);
  const rotate = async () => {
    const headers = { 'Idempotency-Key': `${key}-${overlap}` };
    const { secret } = await data(api.POST('/webhook-endpoints/{id}/rotate-secret', { params: byId(endpoint.id), headers, body: { overlap } }));
    onRotated(secret);
    refreshAll();
    toast(t('secret.rotated'));
  };
  return (
    <Confirm danger title={t(endpoint.signingKeyType === 'Ed25519' ? 'secret.rotateKeys.title' : 'secret.rotate.title')} confirm={t('secret.rotate')} act={rotate} onClose={onClose}>
      <p>{t(isLost(endpoint) ? 'secret.rotate.lost' : 'secret.rotate.text')}</p>
      {!isLost(endpoint) && <Select label={t('secret.overlap')} hint={t('secret.overlap.hint')} value={overlap} options={overlaps.map((value) => [value, t(`secret.overlap.${value}`)] as const)} onChange={setOverlap} />}
    </Confirm>
  );
}

function Secret({ endpoint, secret, setSecret }: { endpoint: Endpoint; secret: string | null; setSecret: (secret: string | null) => void }) {
  const { canManage } = useSession();
  const read = async () => (await data(api.GET('/webhook-endpoints/{id}/secret', { params: byId(endpoint.id) }))).secret ?? '';
  const reveal = useAction(async () => setSecret(secret ? null : await read()));
  if (isLost(endpoint) && !secret) return <p class="muted">{t('cause.secret_lost')}</p>;
  if (!canManage) return <p class="muted">{t('secret.readOnly')}</p>;
  if (!isEditable(endpoint) && !secret) return <p class="muted">{t('secret.managed')}</p>;
  return (
    <>
      <div class="secret">
        {secret ? <code>{secret}</code> : <code class="muted truncate" aria-hidden="true">{'•'.repeat(32)}</code>}
        {isEditable(endpoint) && <Button kind="quiet" icon="eye" busy={reveal.busy} onClick={reveal.run}>{t(secret ? 'secret.hide' : 'secret.show')}</Button>}
        <CopyButton text={secret ?? read} what={t('secret.title')} />
      </div>
      {!isEditable(endpoint) && <p class="hint">{t('secret.once')}</p>}
      <ErrorNotice error={reveal.error} />
    </>
  );
}

export function SecretCard({ endpoint }: { endpoint: Endpoint }) {
  const { canManage } = useSession();
  const [secret, setSecret] = useState<string | null>(null);
  const [rotating, setRotating] = useState(false);
  const { publicKey } = endpoint;
  const asymmetric = endpoint.signingKeyType === 'Ed25519';
  return (
    <Card
      title={t(asymmetric ? 'secret.publicKey' : 'secret.title')}
      description={t(asymmetric ? 'secret.publicKey.text' : 'secret.text')}
      actions={canManage && <Button icon="resend" onClick={() => setRotating(true)}>{t('secret.rotate')}</Button>}
    >
      {!asymmetric && <Secret {...{ endpoint, secret, setSecret }} />}
      {asymmetric && (publicKey ? <div class="secret"><code>{publicKey}</code><CopyButton text={publicKey} what={t('secret.publicKey')} /></div> : <p class="muted">{t('cause.not_ready')}</p>)}
      {rotating && <RotateDialog endpoint={endpoint} onRotated={setSecret} onClose={() => setRotating(false)} />}
    </Card>
  );
}
