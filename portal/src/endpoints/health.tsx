import type { Endpoint } from '../api/types';
import { t } from '../i18n';
import { Badge, type Tone } from '../ui/Badge';

export type Health = Endpoint['health'];

export const healthTones: Record<Health, Tone> = { healthy: 'good', failing: 'warning', disabled: 'bad', not_ready: 'warning', paused: 'neutral' };

export const healths = Object.keys(healthTones) as Health[];

/** Tells the two reasons for being paused apart, and shows them beside a failure too. */
export function HealthBadge({ endpoint: { health, paused, tenantSuspended, slowedSince } }: { endpoint: Endpoint }) {
  const held = (tenantSuspended || paused) && <Badge dot tone={healthTones.paused}>{t(tenantSuspended ? 'health.suspended' : 'health.paused')}</Badge>;
  if (health === 'paused' && held) return held;
  return (
    <>
      <Badge dot tone={healthTones[health]}>{t(`health.${health}`)}</Badge>
      {health === 'failing' && <> {held || (slowedSince && <Badge dot tone={healthTones.failing}>{t('health.slowed')}</Badge>)}</>}
    </>
  );
}

/** Whether REST may change more than `active`. */
export const isEditable = (endpoint: Endpoint): boolean => endpoint.managedBy === 'rest';
