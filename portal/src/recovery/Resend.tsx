import { useState } from 'preact/hooks';
import { recover } from '../api/endpoints';
import { getMissed, getRecovery } from '../api/recovery';
import type { Endpoint, Recovery } from '../api/types';
import { useAction } from '../api/useAction';
import { refreshAll, useQuery } from '../api/useQuery';
import { t } from '../i18n';
import { Button } from '../ui/Button';
import { ErrorNotice, Notice } from '../ui/Notice';
import { Loaded } from '../ui/states';
import { describeMissed } from './missed';
import { ResendResult } from './ResendResult';
import { countWaiting, WaitingNotice } from './waiting';

/** A recovery's request, or all that the endpoint has missed, in whichever outage. */
type Selection = Recovery | 'missed';

/** Repeats a call whose search for missed events has run out of time before it found one. The server goes on where it stopped. */
async function recoverUntilFound(id: string, recovery: Recovery, signal?: AbortSignal) {
  let result = await recover(id, recovery, signal);
  while (result.hasMore && result.created === 0) result = await recover(id, recovery, signal);
  return result;
}

async function preview(id: string, selection: Selection, signal: AbortSignal): Promise<{ count: number; hasMore: boolean; waiting: number }> {
  if (selection === 'missed') {
    const [missed, waiting] = await Promise.all([getMissed(id, signal), countWaiting(id, signal)]);
    return { ...missed, waiting };
  }
  const { created, hasMore, waiting } = await recoverUntilFound(id, { ...selection, dryRun: true }, signal);
  return { count: created, hasMore, waiting };
}

/** What is missed is read again, because an older delivery may have failed since it was counted. */
async function requestFor(id: string, selection: Selection): Promise<Recovery | undefined> {
  if (selection !== 'missed') return selection;
  const { oldest } = await getMissed(id);
  return oldest === null ? undefined : { since: oldest };
}

/**
 * Whether half of the recoveries' copies have failed. A call takes the oldest missed events, which include such copies,
 * so the calls might never end. The counts are read after 2, 4, 8 and so on calls, which keeps the reads few.
 */
async function isFutile(id: string, recoveryIds: string[]): Promise<boolean> {
  if (recoveryIds.length < 2 || !Number.isInteger(Math.log2(recoveryIds.length))) return false;
  let balance = 0;
  for (const recoveryId of recoveryIds) {
    const { created, failed } = await getRecovery(id, recoveryId);
    balance += 2 * failed - created;
  }
  return balance >= 0;
}

function Offer({ endpoint, selection, onResend }: { endpoint: Endpoint; selection: Selection; onResend: () => void }) {
  const query = useQuery([endpoint.id, selection], (signal) => preview(endpoint.id, selection, signal));
  const replay = selection !== 'missed' && selection.includeSucceeded;
  return (
    <Loaded query={query}>
      {({ count, hasMore, waiting }) => (
        <>
          {count === 0 && waiting === 0 && <p role="status">{t('recover.none')}</p>}
          {count > 0 && (
            <>
              {replay ? (
                <Notice tone="warning" role="status" title={t(hasMore ? 'replay.countMore' : 'replay.count', { count })}>{t('replay.warning')}</Notice>
              ) : (
                <p role="status">{describeMissed({ count, hasMore })}</p>
              )}
              <div>
                <Button kind={endpoint.active ? 'primary' : 'plain'} icon="resend" disabled={!endpoint.active} onClick={onResend}>
                  {hasMore ? t('recover.resendAll') : t('recover.resend', { count })}
                </Button>
              </div>
            </>
          )}
          {waiting > 0 && <WaitingNotice endpoint={endpoint} count={waiting} onGone={query.reload} />}
        </>
      )}
    </Loaded>
  );
}

/** Counts the selected events, resends them, and follows the copies. The button waits for the endpoint to be active. */
export function Resend({ endpoint, selection }: { endpoint: Endpoint; selection: Selection }) {
  const [made, setMade] = useState<{ id: string; created: number }[]>([]);
  const [abandoned, setAbandoned] = useState(false);
  const resend = useAction(async () => {
    const request = await requestFor(endpoint.id, selection);
    const recoveryIds: string[] = [];
    // A call skips what an earlier one has queued, so running again after a failure doubles nothing.
    for (let more = true; request && more; ) {
      const { id, created, hasMore } = await recoverUntilFound(endpoint.id, request);
      if (id !== null) {
        recoveryIds.push(id);
        setMade((before) => [...before, { id, created }]);
      }
      // A replay goes on where it stopped, whatever has become of its copies.
      const futile = hasMore && !request.includeSucceeded && (await isFutile(endpoint.id, recoveryIds));
      setAbandoned(futile);
      more = hasMore && !futile;
    }
    refreshAll();
  });

  if (resend.busy) {
    const count = made.reduce((sum, { created }) => sum + created, 0);
    return <><progress aria-label={t('recover.progress.label')} /><p role="status">{t('recover.queueing', { count })}</p></>;
  }
  if (made.length === 0 || resend.error) {
    return <><ErrorNotice error={resend.error} /><Offer endpoint={endpoint} selection={selection} onResend={resend.run} /></>;
  }
  const load = async (id: string, signal: AbortSignal) => {
    const tally = await getRecovery(endpoint.id, id, signal);
    return { ...tally, retrying: tally.pending > 0 && endpoint.failureCount > 0 };
  };
  return (
    <>
      <ResendResult ids={made.map(({ id }) => id)} load={load} paused={endpoint.paused} />
      {abandoned && <Notice tone="warning" role="alert">{t('recover.abandoned')}</Notice>}
      {!endpoint.active && <Notice tone="bad" role="alert">{t('recover.disabledAgain')}</Notice>}
    </>
  );
}
