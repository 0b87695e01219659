import { useState } from 'preact/hooks';
import { now } from '../api/clock';
import type { DeliveryWithAttempts } from '../api/types';
import { t } from '../i18n';
import { formatDuration } from '../i18n/format';
import { Icon } from '../ui/Icon';
import { RelativeTime, Time } from '../ui/Time';
import { Exchange, type Attempt } from './Exchange';
import { describeFailure, describeResponse } from './outcome';

function AttemptStep({ deliveryId, attempt, succeeded, latest }: { deliveryId: string; attempt: Attempt; succeeded: boolean; latest: boolean }) {
  const { durationMs, startedAt } = attempt;
  // A request is built again for each reader, so only an attempt that has been opened asks for its own.
  const [opened, setOpened] = useState(latest);
  const tone = succeeded ? 'good' : 'bad';
  return (
    <li>
      <span class={`marker ${tone}`}><Icon name={succeeded ? 'check' : 'close'} /></span>
      <details class="attempt" open={latest} onToggle={() => setOpened(true)}>
        <summary>
          <span class="attempt-head">
            <strong>{t('attempt.number', { number: attempt.attempt })}</strong>
            <span class={`toned ${tone}`}>{describeResponse(attempt)}</span>
            <span class="muted small">{formatDuration(durationMs)}</span>
            <span class="muted small push"><Time at={startedAt} /></span>
          </span>
          <Icon name="next" />
        </summary>
        {opened && <Exchange deliveryId={deliveryId} attempt={attempt} />}
      </details>
    </li>
  );
}

/** What comes next, or why nothing does. */
function Outlook({ delivery: { status, attempts, error, nextRetryAt }, paused }: { delivery: DeliveryWithAttempts; paused: boolean }) {
  if (status === 'succeeded') return null;
  const cause = error && error !== attempts.at(-1)?.error ? describeFailure(error) : undefined;
  if (status === 'failed') {
    return (
      <li>
        <span class="marker bad"><Icon name="alert" /></span>
        <div><strong>{t(attempts.length ? 'delivery.gaveUp' : 'delivery.notSent')}</strong><p class="muted">{cause ?? t('delivery.gaveUp.text')}</p></div>
      </li>
    );
  }
  const due = !paused && nextRetryAt !== null && Date.parse(nextRetryAt) > now() ? nextRetryAt : undefined;
  return (
    <li>
      <span class="marker warning"><Icon name="clock" /></span>
      <div>
        <strong>{due ? <>{t('delivery.nextAttempt')} <RelativeTime at={due} /></> : t('delivery.waiting')}</strong>
        <p class="muted">{cause ?? (due ? <Time full at={due} /> : t(paused ? 'delivery.waiting.paused' : 'delivery.waiting.text'))}</p>
      </div>
    </li>
  );
}

/** A delivery's life, newest first. */
export function Timeline({ delivery, paused }: { delivery: DeliveryWithAttempts; paused: boolean }) {
  return (
    <ol class="timeline" aria-label={t('delivery.attempts')}>
      <Outlook delivery={delivery} paused={paused} />
      {delivery.attempts.toReversed().map((attempt, i) => (
        <AttemptStep key={attempt.attempt} deliveryId={delivery.id} attempt={attempt} latest={i === 0} succeeded={i === 0 && delivery.status === 'succeeded'} />
      ))}
      <li>
        <span class="marker"><Icon name="event" /></span>
        <div class="attempt-head">
          <strong>{t(delivery.redeliveryOf ? 'delivery.createdAgain' : 'delivery.created')}</strong>
          <span class="muted small push"><Time at={delivery.createdAt} /></span>
        </div>
      </li>
    </ol>
  );
}
