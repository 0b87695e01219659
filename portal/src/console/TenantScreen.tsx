import { useState } from 'preact/hooks';
import { api, body, data } from '../api/client';
import { getOverview } from '../api/overview';
import { noteTenants } from '../api/tenantNames';
import type { Tenant } from '../api/types';
import { often, useQuery } from '../api/useQuery';
import { href } from '../app/router';
import { useSession } from '../app/session';
import { RangeChoice, rangeQuery, useRange } from '../charts/range';
import { Traffic } from '../charts/Traffic';
import { EndpointTable } from '../endpoints/EndpointTable';
import { t } from '../i18n';
import { Button, LinkButton } from '../ui/Button';
import { Card } from '../ui/Card';
import { Copyable } from '../ui/CopyButton';
import { Notice } from '../ui/Notice';
import { Screen } from '../ui/Screen';
import { Empty, Loaded, LoadedScreen } from '../ui/states';
import { Contacts } from './Contacts';
import { OffboardDialog, RenameDialog, SuspensionDialog } from './tenantDialogs';
import { TenantDetails } from './TenantDetails';
import { TenantBadge } from './TenantTable';
import { Tokens } from './Tokens';

const dialogs = { rename: RenameDialog, suspension: SuspensionDialog, offboard: OffboardDialog };

const lists = [['deliveries', 'send'], ['events', 'event'], ['usage', 'chart'], ['activity', 'activity']] as const;

const parent = () => ({ href: '#/tenants', label: t('nav.tenants') });

function TenantTraffic({ tenant }: { tenant: string }) {
  const range = useRange('24h');
  const query = useQuery([tenant, range], (signal) => getOverview({ tenant, ...rangeQuery(range) }, signal), 2 * often);
  return (
    <>
      <div class="section-head">
        <nav class="actions" aria-label={t('column.tenant')}>
          {lists.map(([list, icon]) => <LinkButton key={list} small icon={icon} href={href(`/${list}`, { tenant })}>{t(`nav.${list}`)}</LinkButton>)}
        </nav>
        <RangeChoice range={range} />
      </div>
      <Loaded framed query={query}>{(overview) => <Traffic {...overview} />}</Loaded>
    </>
  );
}

function TenantEndpoints({ tenant }: { tenant: string }) {
  const { canManage } = useSession();
  const query = useQuery(tenant, (signal) => body(api.GET('/webhook-endpoints', { params: { query: { tenant, limit: 10 } }, signal })), 2 * often);
  const actions = (
    <>
      {query.data?.hasMore && <LinkButton small href={href('/endpoints', { tenant })}>{t('history.seeAll')}</LinkButton>}
      {canManage && <LinkButton small icon="plus" href={href('/endpoints/new', { tenant })}>{t('endpoint.add')}</LinkButton>}
    </>
  );
  return (
    <Card flush title={t('nav.endpoints')} actions={actions}>
      <Loaded query={query}>{(page) => (page.data.length ? <EndpointTable endpoints={page.data} showTenant={false} /> : <Empty icon="endpoint" title={t('overview.empty')} />)}</Loaded>
    </Card>
  );
}

interface Found {
  tenant: Tenant;
  unused: boolean;
}

/** A tenant needs no creating, so REST answers for any ID. One that has nothing at all is most likely misspelt. */
async function find(id: string, signal: AbortSignal): Promise<Found> {
  const path = { tenant: id };
  const tenant = await data(api.GET('/tenants/{tenant}', { params: { path }, signal }));
  noteTenants([tenant]);
  if (tenant.name !== null || tenant.retention !== null || tenant.suspended || tenant.endpoints + tenant.contacts.length + Object.keys(tenant.metadata).length > 0) return { tenant, unused: false };
  const [tokens, events] = await Promise.all([
    data(api.GET('/tenants/{tenant}/tokens', { params: { path, query: { limit: 1 } }, signal })),
    data(api.GET('/events', { params: { query: { tenant: id, limit: 1 } }, signal })),
  ]);
  return { tenant, unused: tokens.length + events.length === 0 };
}

function Standing({ tenant: { offboarding, offboarded, suspended }, unused }: Found) {
  if (unused) return <Notice tone="warning" title={t('tenants.unused')}>{t('tenants.unused.text')}</Notice>;
  if (offboarding) return <Notice tone="info">{t('tenants.offboarding')}</Notice>;
  if (offboarded) return <Notice tone="neutral">{t('tenants.offboarded')}</Notice>;
  return suspended ? <Notice tone="warning" icon="pause">{t('tenants.suspended')}</Notice> : null;
}

function Details({ tenant, unused }: Found) {
  const { canManage } = useSession();
  const [dialog, setDialog] = useState<keyof typeof dialogs>();
  const OpenDialog = dialog && dialogs[dialog];
  const { id, name, suspended, offboarding } = tenant;
  const actions = canManage && !offboarding && (
    <>
      <Button icon="edit" onClick={() => setDialog('rename')}>{t('tenants.rename')}</Button>
      <Button icon={suspended ? 'play' : 'pause'} onClick={() => setDialog('suspension')}>{t(suspended ? 'tenants.resume' : 'tenants.suspend')}</Button>
      <Button icon="trash" label={t('tenants.offboard')} onClick={() => setDialog('offboard')} />
    </>
  );
  return (
    <Screen parent={parent()} title={name ?? id} badges={<TenantBadge tenant={tenant} unused={unused} />} description={<Copyable text={id} what="ID" />} actions={actions}>
      <Standing tenant={tenant} unused={unused} />
      <TenantTraffic tenant={id} />
      <TenantEndpoints tenant={id} />
      <TenantDetails tenant={tenant} />
      <Contacts tenant={tenant} />
      <Tokens tenant={id} />
      {OpenDialog && <OpenDialog tenant={tenant} onClose={() => setDialog(undefined)} />}
    </Screen>
  );
}

export function TenantScreen({ id }: { id: string }) {
  const query = useQuery(id, (signal) => find(id, signal), 2 * often);
  return <LoadedScreen title={t('column.tenant')} parent={parent()} query={query}>{(found) => <Details {...found} />}</LoadedScreen>;
}
