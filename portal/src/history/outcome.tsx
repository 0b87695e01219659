import type { Delivery } from '../api/types';
import { t, type PlainKey } from '../i18n';
import { indent } from '../json/indent';
import { isJson } from '../json/scan';
import { Badge, type Tone } from '../ui/Badge';
import { Code } from '../ui/Code';

interface Outcome {
  responseStatus: number | null;
  responseBody: string | null;
  error: string | null;
}

/** The API keeps this many characters of a response. */
const keptLength = 2000;

const cancelledError = 'Delivery was cancelled.';

/** The errors that the API promises word for word. */
const fixedErrors = new Map<string, PlainKey>([
  ['Endpoint is inactive.', 'delivery.error.inactive'],
  ['Endpoint was deleted.', 'delivery.error.deleted'],
  ['Delivery expired.', 'delivery.error.expired'],
  [cancelledError, 'delivery.error.cancelled'],
]);

export function describeFailure(error: string): string {
  const key = fixedErrors.get(error);
  return key ? t(key) : error;
}

const stateTones = { succeeded: 'good', failed: 'bad', recovered: 'neutral', cancelled: 'neutral', retrying: 'warning', queued: 'info' } satisfies Record<string, Tone>;

function stateOf({ status, attempt, error, resolvedBy }: Delivery): keyof typeof stateTones {
  if (status === 'pending') return attempt > 0 ? 'retrying' : 'queued';
  if (status === 'succeeded') return status;
  return resolvedBy ? 'recovered' : error === cancelledError ? 'cancelled' : status;
}

export function DeliveryBadge({ delivery }: { delivery: Delivery }) {
  const state = stateOf(delivery);
  return <Badge dot tone={stateTones[state]}>{t(`delivery.${state}`)}</Badge>;
}

/** What came back from an attempt. A broker acknowledges without a status. */
export function describeResponse({ responseStatus, error }: Outcome): string {
  return responseStatus !== null ? `HTTP ${responseStatus}` : t(error ? 'attempt.noResponse' : 'attempt.acknowledged');
}

/** An outcome in one line. */
export function Result({ responseStatus, error }: Outcome) {
  if (error) return <span class="result-error small" title={error}>{describeFailure(error)}</span>;
  return responseStatus === null ? <span class="muted">–</span> : <span class="mono small nowrap">HTTP {responseStatus}</span>;
}

/** What a receiver answered, or why it did not. */
export function Answer({ responseStatus, responseBody, error }: Outcome) {
  const text = responseBody ?? '';
  const cut = Array.from(text).length >= keptLength;
  return (
    <>
      {error && <Code label={t('attempt.error')}>{error}</Code>}
      {text && (
        <Code label={t('attempt.response')} footer={cut && <span class="muted small">{t('attempt.cut', { count: keptLength })}</span>}>
          {isJson(text) ? indent(text) : text}
        </Code>
      )}
      {!text && responseStatus !== null && <p class="muted small">{t('attempt.emptyBody')}</p>}
    </>
  );
}
