import { useEndpointName } from '../api/endpointNames';
import type { AuditEntry } from '../api/types';
import { useSession } from '../app/session';
import { EndpointLink, TenantLink } from '../endpoints/links';
import { t, translateCode } from '../i18n';
import type { Tone } from '../ui/Badge';
import { Icon, type IconName } from '../ui/Icon';
import { Time } from '../ui/Time';

type Change = AuditEntry['changes'][string];
type Look = readonly [IconName, Tone];

const looks: Partial<Record<string, Look>> = {
  'endpoint.created': ['plus', 'good'],
  'endpoint.deleted': ['trash', 'bad'],
  'endpoint.disabled': ['alert', 'bad'],
  'endpoint.recovered': ['resend', 'info'],
  'endpoint.retried': ['resend', 'info'],
  'endpoint.dismissed': ['close', 'neutral'],
  'delivery.redelivered': ['resend', 'info'],
  'delivery.retried': ['resend', 'info'],
  'delivery.cancelled': ['close', 'warning'],
  'endpoint.replayed': ['resend', 'info'],
  'endpoint.paused': ['pause', 'neutral'],
  'endpoint.resumed': ['play', 'good'],
  'endpoint.turnedOff': ['pause', 'warning'],
  'endpoint.turnedOn': ['play', 'good'],
  'secret.read': ['eye', 'neutral'],
  'secret.rotated': ['lock', 'info'],
  'secret.exported': ['eye', 'warning'],
  'payloads.read': ['eye', 'neutral'],
  'key.created': ['lock', 'neutral'],
  'key.revoked': ['lock', 'warning'],
  'token.created': ['lock', 'neutral'],
  'token.revoked': ['lock', 'warning'],
  'tenant.suspended': ['pause', 'warning'],
  'tenant.resumed': ['play', 'good'],
  'tenant.erased': ['trash', 'bad'],
  'tenant.offboarded': ['trash', 'bad'],
  'event.erased': ['trash', 'bad'],
  'tag.erased': ['trash', 'bad'],
};

/** Names an update that only moves one switch. */
function switchOf({ action, changes }: AuditEntry): string | undefined {
  if (!action.endsWith('.updated') || Object.keys(changes).length !== 1) return undefined;
  const { paused, active, suspended } = changes;
  if (paused) return paused.to ? 'endpoint.paused' : 'endpoint.resumed';
  if (active) return active.to === false ? 'endpoint.turnedOff' : 'endpoint.turnedOn';
  return suspended && (suspended.to ? 'tenant.suspended' : 'tenant.resumed');
}

/** Names an action that one of its details makes into another. */
function variantOf({ action, changes }: AuditEntry): string | undefined {
  if (changes.includeSucceeded?.to === true) return 'endpoint.replayed';
  return action === 'event.erased' && changes.tag ? 'tag.erased' : undefined;
}

function describeActor({ actor, actorName }: AuditEntry): string {
  const [kind = '', ...name] = actor.split(':');
  return [translateCode(`actor.${kind}`) ?? kind, actorName ?? name.join(':')].join(' ').trim();
}

function textOf(value: unknown): string {
  if (typeof value === 'string' && value !== '') return value;
  return Array.isArray(value) && value.length > 0 ? value.map(textOf).join(', ') : JSON.stringify(value);
}

function Changes({ changes, compared }: { changes: [string, Change][]; compared: boolean }) {
  const value = (given: unknown) => (given == null ? <span class="muted">{t('activity.none')}</span> : <code>{textOf(given)}</code>);
  return (
    <dl class="changes">
      {changes.map(([name, { from, to }]) => (
        <div key={name}>
          <dt class="muted mono">{name}</dt>
          <dd>
            {compared && <><span class="before">{value(from)}</span> <span class="muted" role="img" aria-label={t('activity.becomes')}>→</span> </>}
            {value(compared ? to : (to ?? from))}
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** A deleted endpoint goes by the name that the entry has for it. */
function Subject({ id, name }: { id: string; name: unknown }) {
  return useEndpointName(id) === null && typeof name === 'string' ? <span>{name}</span> : <EndpointLink id={id} />;
}

export function ActivityEntry({ entry, showSubject }: { entry: AuditEntry; showSubject: boolean }) {
  const { team } = useSession();
  const { at, action, tenant, endpointId } = entry;
  const switched = switchOf(entry);
  const kind = switched ?? variantOf(entry) ?? action;
  const [icon, tone] = looks[kind] ?? ['edit', 'neutral'];
  const changes = switched ? [] : Object.entries(entry.changes);
  const compared = action.endsWith('.updated');
  return (
    <li>
      <span class={`activity-icon ${tone}`}><Icon name={icon} /></span>
      <div class="activity-text">
        <div class="activity-head">
          <strong>{translateCode(`activity.${kind}`) ?? action}</strong>
          {showSubject && endpointId && <Subject id={endpointId} name={entry.changes.name?.to ?? entry.changes.name?.from} />}
          <span class="muted small push"><Time at={at} /></span>
        </div>
        <div class="muted small">
          {action === 'endpoint.disabled' ? t('activity.automatic') : describeActor(entry)}
          {showSubject && team && tenant && <> · <TenantLink id={tenant} /></>}
        </div>
        {changes.length > 0 &&
          (compared ? (
            <Changes changes={changes} compared />
          ) : (
            <details><summary class="small">{t('history.details')}</summary><Changes changes={changes} compared={false} /></details>
          ))}
      </div>
    </li>
  );
}
