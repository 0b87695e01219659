import { useEndpointName } from '../api/endpointNames';
import { useTenantName } from '../api/tenantNames';
import { endpointHref, tenantHref } from '../app/links';
import { t } from '../i18n';

export function EndpointLink({ id }: { id: string }) {
  const name = useEndpointName(id);
  if (name === null) return <span class="muted" title={id}>{t('endpoint.gone')}</span>;
  return <a class="subtle" href={endpointHref(id)}>{name ?? `…${id.slice(-8)}`}</a>;
}

function NamedTenantLink({ id }: { id: string }) {
  return <a class="subtle" href={tenantHref(id)} title={id}>{useTenantName(id)}</a>;
}

export function TenantLink({ id }: { id: string | null }) {
  return id === null ? <span class="muted">{t('tenant.none')}</span> : <NamedTenantLink id={id} />;
}
