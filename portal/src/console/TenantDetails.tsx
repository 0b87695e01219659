import type { Tenant } from '../api/types';
import { t } from '../i18n';
import { shortInterval } from '../i18n/format';
import { Card } from '../ui/Card';
import { Fact, Facts } from '../ui/Facts';

/** Shows what the product has set for a tenant through REST, if anything. */
export function TenantDetails({ tenant: { retention, metadata } }: { tenant: Tenant }) {
  const pairs = Object.entries(metadata);
  if (!retention && pairs.length === 0) return null;
  return (
    <Card title={t('history.details')}>
      <Facts>
        {retention && <Fact name={t('tenant.retention')}>{shortInterval(retention)}</Fact>}
        {pairs.map(([key, value]) => <Fact key={key} name={key}><code>{value}</code></Fact>)}
      </Facts>
    </Card>
  );
}
