import type { Endpoint } from '../api/types';
import { useSession } from '../app/session';
import { formatOf } from '../form/shaping';
import { t } from '../i18n';
import { formatNumber, shortInterval } from '../i18n/format';
import { Chips } from '../ui/Badge';
import { Card } from '../ui/Card';
import { Copyable } from '../ui/CopyButton';
import { Fact, Facts } from '../ui/Facts';
import { Time } from '../ui/Time';
import { Subscriptions } from './EndpointTable';
import { TenantLink } from './links';

const lockLabels = { filter: 'form.filter', transform: 'transform.format', signatures: 'endpoint.signatures' } as const;

export function describeTls({ hasCa, hasCertificate }: NonNullable<Endpoint['tls']>): string {
  return [hasCa && t('tls.ca'), hasCertificate && t('tls.certificate')].filter(Boolean).join(', ') || t('credential.set');
}

export function Configuration({ endpoint }: { endpoint: Endpoint }) {
  const { team, me } = useSession();
  const { filter, transform, batch, headerNames, oauth2, tls, rateLimit, retry, autoDisable, maxConcurrency } = endpoint;
  const metadata = Object.entries(endpoint.metadata).map(([key, value]) => `${key}=${value}`);
  const signatures = endpoint.signatures?.map(({ header, preset }) => header ?? preset ?? '') ?? [];
  return (
    <Card title={t('endpoint.configuration')}>
      <Facts>
        <Fact name="ID"><Copyable text={endpoint.id} what="ID" /></Fact>
        <Fact name="URL"><Copyable text={endpoint.url} what="URL" /></Fact>
        <Fact name={t('column.tenant')}>{team && <TenantLink id={endpoint.tenant} />}</Fact>
        <Fact name={t('nav.events')}><Subscriptions events={endpoint.events} /></Fact>
        <Fact name={t('form.filter')}>{filter && <code>{filter}</code>}</Fact>
        <Fact name={t('transform.format')}>{(transform ?? me.defaultTransform) && (transform?.body ? <code>{transform.body}</code> : t(`format.${formatOf(transform)}`))}</Fact>
        <Fact name={t('locked.title')}>{endpoint.locked.map((name) => t(lockLabels[name])).join(', ')}</Fact>
        <Fact name={t('batch.title')}>{batch && t('batch.summary', { events: formatNumber(batch.maxEvents ?? 100), wait: shortInterval(batch.maxWait ?? '1s') })}</Fact>
        <Fact name={t('login.title')}>{endpoint.hasCredentials && t('credential.set')}</Fact>
        <Fact name={t('form.headers')}>{headerNames.length > 0 && <Chips values={headerNames} />}</Fact>
        <Fact name={t('endpoint.signatures')}>{signatures.length > 0 && <Chips values={signatures} />}</Fact>
        <Fact name="OAuth 2.0">{oauth2 && (oauth2.tokenURL ? <code>{oauth2.tokenURL}</code> : t('credential.set'))}</Fact>
        <Fact name="TLS">{tls && describeTls(tls)}</Fact>
        <Fact name={t('form.rateLimit')}>{rateLimit && formatNumber(rateLimit.perSecond)}</Fact>
        <Fact name={t('endpoint.order')}>{endpoint.ordered && t('form.ordered')}</Fact>
        <Fact name={t('form.timeout')}>{endpoint.timeout && shortInterval(endpoint.timeout)}</Fact>
        <Fact name={t('form.retry')}>{retry?.intervals && (retry.intervals.map(shortInterval).join(', ') || t('endpoint.noRetries'))}</Fact>
        <Fact name={t('form.autoDisable')}>{autoDisable?.afterFailures?.toString()}</Fact>
        <Fact name={t('form.maxConcurrency')}>{maxConcurrency}</Fact>
        <Fact name={t('form.externalId')}>{endpoint.externalId}</Fact>
        <Fact name={t('endpoint.metadata')}>{metadata.length > 0 && <Chips values={metadata} />}</Fact>
        <Fact name={t('endpoint.objectName')}>{team && <code>{endpoint.objectName}</code>}</Fact>
        <Fact name={t('column.created')}><Time full at={endpoint.createdAt} /></Fact>
      </Facts>
    </Card>
  );
}
