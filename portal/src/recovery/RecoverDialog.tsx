import { useMemo, useState } from 'preact/hooks';
import type { Endpoint } from '../api/types';
import { t } from '../i18n';
import { Button } from '../ui/Button';
import { Dialog } from '../ui/Dialog';
import { Checkbox, Select, TextField } from '../ui/fields';
import { periodOptions, startOf, type Period } from '../ui/PeriodFilter';
import { useDebounced } from '../ui/useDebounced';
import { Resend } from './Resend';

interface Props {
  endpoint: Endpoint;
  onClose: () => void;
}

const typingMs = 500;

/** Turns a datetime-local input's value, which is in the browser's zone, into the API's form. */
function fromLocal(local: string): string | undefined {
  const time = new Date(local);
  return Number.isNaN(time.getTime()) ? undefined : time.toISOString();
}

/** Resends the failures of a period, or replays all of it. */
export function RecoverDialog({ endpoint, onClose }: Props) {
  const [period, setPeriod] = useState<Period | 'outage' | 'custom'>('24h');
  const [from, setFrom] = useState('');
  const [to, setTo] = useState('');
  const [includeMissed, setIncludeMissed] = useState(false);
  const [replay, setReplay] = useState(false);
  const recovery = useMemo(() => {
    if (period === 'outage') return { includeMissed };
    const bounds = period === 'custom' ? { since: fromLocal(from), until: fromLocal(to) } : { since: startOf(period) };
    return bounds.since ? { ...bounds, includeMissed, includeSucceeded: replay } : undefined;
  }, [period, from, to, includeMissed, replay]);
  const typing = useDebounced(from + to, typingMs) !== from + to;
  return (
    <Dialog title={t('recover.open')} onClose={onClose} footer={<Button onClick={onClose}>{t('action.done')}</Button>}>
      <Select<typeof period> label={t('period.label')} value={period} options={[['outage', t('recover.outage')], ...periodOptions(), ['custom', t('period.custom')]]} onChange={setPeriod} />
      {period === 'custom' && (
        <div class="halves">
          <TextField type="datetime-local" label={t('period.since')} value={from} onInput={setFrom} />
          <TextField type="datetime-local" label={t('period.until')} value={to} onInput={setTo} />
        </div>
      )}
      <Checkbox label={t('recover.includeMissed')} hint={t('recover.includeMissed.hint')} checked={includeMissed} onChange={setIncludeMissed} />
      {period !== 'outage' && <Checkbox label={t('replay.include')} hint={t('replay.include.hint')} checked={replay} onChange={setReplay} />}
      {recovery && !typing && <Resend key={JSON.stringify(recovery)} endpoint={endpoint} selection={recovery} />}
    </Dialog>
  );
}

export function ResendMissedDialog({ endpoint, onClose }: Props) {
  return (
    <Dialog title={t('reactivate.resend')} onClose={onClose} footer={<Button onClick={onClose}>{t('action.done')}</Button>}>
      <Resend endpoint={endpoint} selection="missed" />
    </Dialog>
  );
}
