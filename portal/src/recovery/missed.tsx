import { useState } from 'preact/hooks';
import { dismissMissed, getMissed } from '../api/recovery';
import type { Endpoint } from '../api/types';
import { seldom, useQuery } from '../api/useQuery';
import { useSession } from '../app/session';
import { t } from '../i18n';
import { formatDayAndClock } from '../i18n/format';
import { Button } from '../ui/Button';
import { Confirm } from '../ui/Dialog';
import { Notice } from '../ui/Notice';

export const describeMissed = ({ count, hasMore }: { count: number; hasMore: boolean }): string => t(hasMore ? 'recover.missedMore' : 'recover.missed', { count });

function describePeriod(oldest: string, newest: string): string {
  const [from, to] = [formatDayAndClock(oldest), formatDayAndClock(newest)];
  return from === to ? t('missed.at', { from }) : t('missed.between', { from, to });
}

/** Says what an endpoint has missed, until that is resent or dismissed. */
export function MissedNotice({ endpoint, onResend }: { endpoint: Endpoint; onResend: () => void }) {
  const { canManage } = useSession();
  const [dismissing, setDismissing] = useState(false);
  const { data: missed, error, reload } = useQuery(endpoint.id, (signal) => getMissed(endpoint.id, signal), seldom);
  // Silence would read as nothing missed.
  if (missed ? missed.count === 0 && missed.hasMore : error) {
    return <Notice tone="neutral" icon="alert" actions={<Button onClick={reload}>{t('action.retry')}</Button>}>{t('missed.unknown')}</Notice>;
  }
  if (!missed || missed.count === 0) return null;
  // A disabled endpoint is still missing events, and its own notice leads to resending them.
  const actions = canManage && endpoint.active && (
    <>
      <Button kind="primary" icon="resend" onClick={onResend}>{t('resend.action')}</Button>
      <Button onClick={() => setDismissing(true)}>{t('action.dismiss')}</Button>
    </>
  );
  return (
    <>
      <Notice tone="warning" title={describeMissed(missed)} actions={actions}>
        <p>{missed.oldest && missed.newest && describePeriod(missed.oldest, missed.newest)} {t('missed.text')}</p>
      </Notice>
      {dismissing && (
        <Confirm title={t('missed.dismiss.title')} confirm={t('action.dismiss')} act={() => dismissMissed(endpoint.id)} onClose={() => setDismissing(false)}>
          <p>{t('missed.dismiss.text')}</p>
        </Confirm>
      )}
    </>
  );
}
