import { useState } from 'preact/hooks';
import { maxIgnoredSkewMs, now } from '../api/clock';
import { getStats, recover } from '../api/endpoints';
import type { Endpoint, Recovery } from '../api/types';
import { useAction } from '../api/useAction';
import { refreshAll, useQuery } from '../api/useQuery';
import { t } from '../i18n';
import { Button } from '../ui/Button';
import { ErrorNotice, Notice } from '../ui/Notice';
import { Loaded } from '../ui/states';

const progressPollMs = 1500;

/** Follows resent deliveries by the endpoint's backlog, which they leave as they end. Newer deliveries do not count. */
function Progress({ endpoint, queued }: { endpoint: Endpoint; queued: number }) {
  const [finished, setFinished] = useState(false);
  const [queuedBy] = useState(() => now() + maxIgnoredSkewMs);
  const load = async (signal: AbortSignal) => {
    const { backlog } = await getStats(endpoint.id, {}, signal);
    if (backlog.oldestAt === null || Date.parse(backlog.oldestAt) > queuedBy) setFinished(true);
    return backlog.waiting;
  };
  const waiting = useQuery(endpoint.id, load, finished ? 0 : progressPollMs).data ?? queued;
  if (!endpoint.active) return <Notice tone="bad" role="alert">{t('recover.disabledAgain')}</Notice>;
  if (finished && endpoint.failureCount === 0) return <Notice tone="good" role="alert">{t('recover.finished', { count: queued })}</Notice>;
  const done = finished ? queued : Math.max(queued - waiting, 0);
  return (
    <>
      <progress max={queued} value={done} aria-label={t('recover.progress.label')} />
      <p role="status">{t('recover.progress', { done, total: queued })}</p>
      <p class="hint">{t(endpoint.paused ? 'recover.paused' : endpoint.failureCount > 0 ? 'recover.failing' : 'recover.background')}</p>
    </>
  );
}

/** Repeats a call whose search for missed events has run out of time before it found one. The server goes on where it stopped. */
async function recoverUntilFound(id: string, recovery: Recovery, signal?: AbortSignal) {
  let result = await recover(id, recovery, signal);
  while (result.hasMore && result.created === 0) result = await recover(id, recovery, signal);
  return result;
}

/** Counts the events that an endpoint has not received, and resends them. The button waits for the endpoint to be active. */
export function Resend({ endpoint, recovery }: { endpoint: Endpoint; recovery: Recovery }) {
  const missed = useQuery([endpoint.id, recovery], (signal) => recoverUntilFound(endpoint.id, { ...recovery, dryRun: true }, signal));
  const [queued, setQueued] = useState(0);
  const resend = useAction(async () => {
    // A call skips what an earlier one has queued, so running again after a failure doubles nothing.
    for (let more = true; more; ) {
      const { created, hasMore } = await recoverUntilFound(endpoint.id, recovery);
      setQueued((before) => before + created);
      more = hasMore;
    }
    refreshAll();
  });

  if (resend.busy) {
    return <><progress aria-label={t('recover.progress.label')} /><p role="status">{t('recover.queueing', { count: queued })}</p></>;
  }
  if (queued > 0 && !resend.error) return <Progress endpoint={endpoint} queued={queued} />;
  return (
    <Loaded query={missed}>
      {({ created: count, hasMore }) => (
        <>
          <p role="status">{count === 0 ? t('recover.none') : t(hasMore ? 'recover.missedMore' : 'recover.missed', { count })}</p>
          <ErrorNotice error={resend.error} />
          {count > 0 && (
            <div>
              <Button kind={endpoint.active ? 'primary' : 'plain'} icon="resend" disabled={!endpoint.active} onClick={resend.run}>
                {hasMore ? t('recover.resendAll') : t('recover.resend', { count })}
              </Button>
            </div>
          )}
        </>
      )}
    </Loaded>
  );
}
