import { useState } from 'preact/hooks';
import { api, data } from '../api/client';
import { byId } from '../api/endpoints';
import type { Endpoint, TestOutcome } from '../api/types';
import { useAction } from '../api/useAction';
import { refreshAll } from '../api/useQuery';
import { Answer, describeResponse } from '../history/outcome';
import { t } from '../i18n';
import { Button } from '../ui/Button';
import { Dialog } from '../ui/Dialog';
import { ErrorNotice, Notice } from '../ui/Notice';
import { toast } from '../ui/Toasts';

export const isUnverified = ({ diagnosis }: Endpoint): boolean => diagnosis?.code === 'unverified';

function Refusal({ attempt }: { attempt: TestOutcome }) {
  const status = attempt.responseStatus ?? 0;
  // The API's own words for an answer without the challenge are not translated.
  const shown = status >= 200 && status < 300 && attempt.error?.includes('challenge') ? { ...attempt, error: null } : attempt;
  return (
    <>
      <Notice role="alert" tone="bad" title={t('cause.unverified')}>{shown === attempt ? describeResponse(attempt) : t('challenge.missing')}</Notice>
      <Answer {...shown} />
    </>
  );
}

/** Sends a new challenge to an endpoint's URL, and shows why an answer did not verify it. */
export function VerifyDialog({ endpoint, onClose }: { endpoint: Endpoint; onClose: () => void }) {
  const [refused, setRefused] = useState<TestOutcome>();
  const verify = useAction(async () => {
    setRefused(undefined);
    const { verified, attempt } = await data(api.POST('/webhook-endpoints/{id}/verify', { params: byId(endpoint.id) }));
    if (!verified) {
      setRefused(attempt);
      return;
    }
    refreshAll();
    toast(t('challenge.passed'));
    onClose();
  });
  const footer = (
    <>
      <Button onClick={onClose}>{t('action.cancel')}</Button>
      <Button submit kind="primary" icon="send" busy={verify.busy}>{t('challenge.send')}</Button>
    </>
  );
  return (
    <Dialog wide title={t('challenge.open')} onClose={onClose} onSubmit={() => verify.run()} footer={footer}>
      <p>{t('challenge.text')}</p>
      {refused ? <Refusal attempt={refused} /> : <ErrorNotice error={verify.error} />}
    </Dialog>
  );
}
