import { useMemo, useState } from 'preact/hooks';
import type { Endpoint } from '../api/types';
import { t } from '../i18n';
import { Button } from '../ui/Button';
import { Dialog } from '../ui/Dialog';
import { Checkbox, Select } from '../ui/fields';
import { periodOptions, startOf, type Period } from '../ui/PeriodFilter';
import { Resend } from './Resend';

export function RecoverDialog({ endpoint, onClose }: { endpoint: Endpoint; onClose: () => void }) {
  const [period, setPeriod] = useState<Period | 'outage'>('24h');
  const [includeMissed, setIncludeMissed] = useState(false);
  const recovery = useMemo(() => ({ since: period === 'outage' ? undefined : startOf(period), includeMissed }), [period, includeMissed]);
  return (
    <Dialog title={t('recover.open')} onClose={onClose} footer={<Button onClick={onClose}>{t('action.done')}</Button>}>
      <Select<typeof period> label={t('period.label')} value={period} options={[['outage', t('recover.outage')], ...periodOptions()]} onChange={setPeriod} />
      <Checkbox label={t('recover.includeMissed')} hint={t('recover.includeMissed.hint')} checked={includeMissed} onChange={setIncludeMissed} />
      <Resend key={JSON.stringify(recovery)} endpoint={endpoint} recovery={recovery} />
    </Dialog>
  );
}
