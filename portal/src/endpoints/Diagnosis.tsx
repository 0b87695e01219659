import type { ComponentChildren } from 'preact';
import type { Endpoint } from '../api/types';
import { t, translateCode } from '../i18n';
import { Notice } from '../ui/Notice';
import { RelativeTime, Time } from '../ui/Time';
import { healthTones, type Health } from './health';

type Finding = NonNullable<Endpoint['diagnosis']>;

export const causeOf = ({ code, cause }: Finding): string => translateCode(`cause.${code}`) ?? cause;

function nextStepOf({ code, nextStep }: Finding, health: Health): string {
  const remedy = translateCode(`remedy.${code}`);
  if (!remedy) return nextStep;
  if (health === 'failing') return `${remedy} ${t('remedy.thenTest')}`;
  return health === 'disabled' && code !== 'disabled' ? `${remedy} ${t('remedy.thenReactivate')}` : remedy;
}

/** Says in plain words what is wrong with an endpoint, and what to do next. */
export function Diagnosis({ endpoint, actions }: { endpoint: Endpoint; actions: ComponentChildren }) {
  const { diagnosis, health, problem, lastFailure, failureCount, disabledAt, disabledReason } = endpoint;
  if (!diagnosis) return null;
  const failing = failureCount > 0 && health !== 'paused' && health !== 'not_ready';
  return (
    <Notice tone={healthTones[health]} icon={health === 'paused' ? 'pause' : undefined} title={causeOf(diagnosis)} actions={actions}>
      {diagnosis.code === 'not_ready' && problem && <p>{problem}</p>}
      <p>{nextStepOf(diagnosis, health)}</p>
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
