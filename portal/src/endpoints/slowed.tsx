import { now } from '../api/clock';
import { retryEndpoint } from '../api/recovery';
import type { Endpoint } from '../api/types';
import { useQuery } from '../api/useQuery';
import { useSession } from '../app/session';
import { t } from '../i18n';
import { countWaiting, isHeld, RetryButton } from '../recovery/waiting';
import { RelativeTime } from '../ui/Time';

/** Whether the slowing down is what holds an endpoint's deliveries back. A pause or a fault stops its attempts altogether. */
export const isSlowed = (endpoint: Endpoint): boolean => endpoint.slowedSince !== null && !isHeld(endpoint);

export function NextAttempt({ endpoint: { nextAttemptAt } }: { endpoint: Endpoint }) {
  const ahead = nextAttemptAt !== null && Date.parse(nextAttemptAt) > now();
  return <>{ahead ? <>{t('delivery.nextAttempt')} <RelativeTime at={nextAttemptAt} /></> : t('slowed.due')}.</>;
}

export function WaitingCount({ endpoint: { id }, pollMs }: { endpoint: Endpoint; pollMs: number }) {
  const count = useQuery(id, (signal) => countWaiting(id, signal), pollMs).data;
  return count === undefined ? null : <>{t('waiting.title', { count })}</>;
}

export function RetryNow({ endpoint, small }: { endpoint: Endpoint; small?: boolean }) {
  return useSession().canManage ? <RetryButton small={small} retry={() => retryEndpoint(endpoint.id)} /> : null;
}
