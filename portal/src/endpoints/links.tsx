import { useEndpointName } from '../api/endpointNames';
import { endpointHref, tenantHref } from '../app/links';
import { t } from '../i18n';

export function EndpointLink({ id }: { id: string }) {
  const name = useEndpointName(id);
  if (name === null) return <span class="muted" title={id}>{t('endpoint.gone')}</span>;
  return <a class="subtle" href={endpointHref(id)}>{name ?? `…${id.slice(-8)}`}</a>;
}

export function TenantLink({ id }: { id: string | null }) {
  return id === null ? <span class="muted">{t('tenant.none')}</span> : <a class="subtle" href={tenantHref(id)}>{id}</a>;
}
