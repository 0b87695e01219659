import { useEffect, useRef, useState } from 'preact/hooks';
import { refreshAll, useQuery } from '../api/useQuery';
import { t } from '../i18n';
import { Notice } from '../ui/Notice';
import { Loaded } from '../ui/states';

/** What has become of some resent deliveries. */
export interface Tally {
  created: number;
  pending: number;
  succeeded: number;
  failed: number;
  /** Whether some of the pending ones have already been refused. */
  retrying?: boolean;
}

const pollMs = 1500;

function sum(tallies: Tally[]): Tally {
  const total = (name: Exclude<keyof Tally, 'retrying'>) => tallies.reduce((count, tally) => count + tally[name], 0);
  return { created: total('created'), pending: total('pending'), succeeded: total('succeeded'), failed: total('failed'), retrying: tallies.some(({ retrying }) => retrying) };
}

function Summary({ tally: { created, pending, succeeded, failed, retrying }, paused }: { tally: Tally; paused: boolean }) {
  const counts = <p>{[t('result.arrived', { count: succeeded }), t('result.failed', { count: failed }), t('result.pending', { count: pending })].join(' · ')}</p>;
  if (succeeded === created) return <Notice tone="good" role="status" title={t('result.allArrived', { count: created })}>{counts}</Notice>;
  const trouble = failed > 0 || retrying;
  // A delivery that was erased meanwhile is in none of the counts.
  const title = failed > 0 ? t('result.someFailed', { count: failed }) : t(pending === 0 ? 'result.incomplete' : retrying ? 'result.retrying' : 'result.sending');
  return (
    <>
      {pending > 0 && <progress max={created} value={created - pending} aria-label={t('recover.progress.label')} />}
      <Notice tone={failed > 0 ? 'bad' : retrying || pending === 0 ? 'warning' : 'info'} role="status" title={title}>
        {counts}
        {trouble && <p class="small">{t('result.why')}</p>}
      </Notice>
      {pending > 0 && <p class="hint">{t(paused ? 'recover.paused' : 'recover.background')}</p>}
    </>
  );
}

interface Props {
  /** The recoveries or the single deliveries that make up the resend. */
  ids: string[];
  load: (id: string, signal: AbortSignal) => Promise<Tally>;
  /** How many could not be resent at all. They count as failed. */
  refused?: number;
  paused?: boolean;
}

/** Follows a resend until nothing of it is pending. It is green only when every copy has arrived. */
export function ResendResult({ ids, load, refused = 0, paused = false }: Props) {
  const known = useRef(new Map<string, Tally>()).current;
  const [settled, setSettled] = useState<string>();
  const loadAll = async (signal: AbortSignal) => {
    // One request at a time leaves most of the token's rate to the rest of the page.
    for (const id of ids) {
      if (known.get(id)?.pending !== 0) known.set(id, await load(id, signal));
    }
    const total = sum([...known.values(), { created: refused, pending: 0, succeeded: 0, failed: refused }]);
    if (total.pending === 0) setSettled(ids.join());
    return total;
  };
  // The page behind the result has counted these copies as waiting.
  useEffect(() => (settled ? refreshAll() : undefined), [settled]);
  const query = useQuery(ids, loadAll, settled === ids.join() ? 0 : pollMs);
  return <Loaded query={query}>{(tally) => <Summary tally={tally} paused={paused} />}</Loaded>;
}
