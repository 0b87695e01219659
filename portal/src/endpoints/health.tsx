import type { Endpoint } from '../api/types';
import { t } from '../i18n';
import { Badge, type Tone } from '../ui/Badge';

export type Health = Endpoint['health'];

export const healthTones: Record<Health, Tone> = { healthy: 'good', failing: 'warning', disabled: 'bad', not_ready: 'warning', paused: 'neutral' };

export const healths = Object.keys(healthTones) as Health[];

export function HealthBadge({ endpoint: { health, paused } }: { endpoint: Endpoint }) {
  return (
    <>
      <Badge dot tone={healthTones[health]}>{t(`health.${health}`)}</Badge>
      {paused && health === 'failing' && <> <Badge dot tone={healthTones.paused}>{t('health.paused')}</Badge></>}
    </>
  );
}

/** Whether REST may change more than `active`. */
export const isEditable = (endpoint: Endpoint): boolean => endpoint.managedBy === 'rest';
