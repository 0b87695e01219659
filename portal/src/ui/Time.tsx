import { useEffect, useState } from 'preact/hooks';
import { now } from '../api/clock';
import { formatFullMoment, formatMoment, formatRelative, minute } from '../i18n/format';

export function Time({ at, full }: { at: string; full?: boolean }) {
  return <time dateTime={at} title={at}>{full ? formatFullMoment(at) : formatMoment(at)}</time>;
}

/** "5 minutes ago" or "in 20 seconds", kept current. */
export function RelativeTime({ at }: { at: string }) {
  const [ticks, setTicks] = useState(0);
  useEffect(() => {
    const timer = setTimeout(() => setTicks(ticks + 1), Math.abs(Date.parse(at) - now()) < 2 * minute ? 1000 : minute / 2);
    return () => clearTimeout(timer);
  }, [at, ticks]);
  return <time dateTime={at} title={formatFullMoment(at)}>{formatRelative(at, now())}</time>;
}
