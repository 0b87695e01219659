import type { Tenant } from '../api/types';
import { tenantHref } from '../app/links';
import { t } from '../i18n';
import { formatNumber } from '../i18n/format';
import { Badge, type Tone } from '../ui/Badge';
import { Table } from '../ui/Table';

const tones = { offboarding: 'neutral', offboarded: 'neutral', suspended: 'bad', failing: 'warning', unused: 'neutral', active: 'good' } satisfies Record<string, Tone>;

function stateOf({ offboarding, offboarded, suspended, failingEndpoints }: Tenant): keyof typeof tones {
  if (offboarding) return 'offboarding';
  if (offboarded) return 'offboarded';
  if (suspended) return 'suspended';
  return failingEndpoints > 0 ? 'failing' : 'active';
}

export function TenantBadge({ tenant, unused }: { tenant: Tenant; unused?: boolean }) {
  const state = unused ? 'unused' : stateOf(tenant);
  return <Badge dot tone={tones[state]}>{t(`tenants.state.${state}`)}</Badge>;
}

function contactsOf({ contacts: [first, ...others] }: Tenant) {
  if (!first) return <span class="muted">{t('activity.none')}</span>;
  return <span class="contacts-cell" title={[first, ...others].join(', ')}><span class="truncate">{first}</span>{others.length > 0 && <span class="muted">+{others.length}</span>}</span>;
}

export function TenantTable({ tenants }: { tenants: Tenant[] }) {
  const title = ({ id, name }: Tenant) => (
    <>
      <a class="title" href={tenantHref(id)}>{name ?? id}</a>
      {name && <div class="muted small mono">{id}</div>}
    </>
  );
  return (
    <Table
      label={t('nav.tenants')}
      rows={tenants}
      rowKey={({ id }) => id}
      rowHref={({ id }) => tenantHref(id)}
      columns={[
        { name: t('column.tenant'), kind: 'main', cell: title },
        { name: t('history.status'), kind: 'status', cell: (tenant) => <TenantBadge tenant={tenant} /> },
        { name: t('contacts.title'), cell: contactsOf },
        { name: t('nav.endpoints'), kind: 'number', cell: ({ endpoints }) => formatNumber(endpoints) },
        { name: t('tenants.failing'), kind: 'number', cell: ({ failingEndpoints: count }) => <span class={count ? 'toned bad' : 'muted'}>{formatNumber(count)}</span> },
      ]}
    />
  );
}
