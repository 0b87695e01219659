import type { ComponentChildren } from 'preact';
import type { Endpoint } from '../api/types';
import { often } from '../api/useQuery';
import { t, translateCode } from '../i18n';
import { Notice } from '../ui/Notice';
import { RelativeTime, Time } from '../ui/Time';
import { healthTones } from './health';
import { isSlowed, NextAttempt, RetryNow, WaitingCount } from './slowed';

type Finding = NonNullable<Endpoint['diagnosis']>;

export const causeOf = ({ code, cause }: Finding): string => translateCode(`cause.${code}`) ?? cause;

/** Why a slowed endpoint's attempts fail, as a sentence. */
export function failureOf({ failureCode }: Finding): string | undefined {
  const cause = failureCode && translateCode(`cause.${failureCode}`);
  return cause ? `${cause}.` : undefined;
}

function nextStepOf(finding: Finding, { health, expressionFailure }: Endpoint): string {
  const { code, failureCode, nextStep } = finding;
  const remedy = translateCode(`remedy.${failureCode ?? code}`);
  if (!remedy) return nextStep;
  // A test does not run the filter, so it would prove nothing.
  if (health === 'failing') return [failureOf(finding), remedy, t(expressionFailure && !failureCode ? 'remedy.thenResend' : 'remedy.thenTest')].join(' ').trim();
  return health === 'disabled' && code !== 'disabled' ? `${remedy} ${t('remedy.thenReactivate')}` : remedy;
}

/** Says in plain words what is wrong with an endpoint, and what to do next. */
export function Diagnosis({ endpoint, actions }: { endpoint: Endpoint; actions: ComponentChildren }) {
  const { diagnosis, health, problem, lastFailure, failureCount, disabledAt, disabledReason, expressionFailure } = endpoint;
  if (!diagnosis) return null;
  const failing = failureCount > 0 && health !== 'paused' && health !== 'not_ready';
  const slowed = isSlowed(endpoint);
  return (
    <Notice tone={healthTones[health]} icon={health === 'paused' ? 'pause' : undefined} title={causeOf(diagnosis)} actions={slowed ? <RetryNow endpoint={endpoint} /> : actions}>
      {diagnosis.code === 'not_ready' && problem && <p>{problem}</p>}
      <p>{nextStepOf(diagnosis, endpoint)}</p>
      {health === 'failing' && expressionFailure && <p class="small"><code>{expressionFailure.error}</code></p>}
      {slowed && <p>{t('remedy.slowed')}</p>}
      {slowed && <p><NextAttempt endpoint={endpoint} /> <WaitingCount endpoint={endpoint} pollMs={2 * often} /></p>}
      {disabledAt && <p>{t(`disabled.${disabledReason ?? 'Manual'}`)} <Time at={disabledAt} />. {t('disabled.consequence')}</p>}
      {!disabledAt && endpoint.degraded && <p>{t('endpoint.degraded', { count: failureCount })}</p>}
      {failing && lastFailure && (
        <p class="small">
          {t('endpoint.lastFailure')} <RelativeTime at={lastFailure.at} />: <code>{lastFailure.error ?? `HTTP ${lastFailure.responseStatus ?? ''}`}</code>
        </p>
      )}
    </Notice>
  );
}
