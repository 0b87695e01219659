import { t } from '../i18n';
import { Checkbox, FieldError, TextField } from '../ui/fields';
import type { SectionProps } from './draft';

export function Batching({ draft: { batch }, set, errorOf }: SectionProps) {
  const bind = (key: 'maxEvents' | 'maxBytes' | 'maxWait') => ({
    label: t(`batch.${key}`), value: batch[key], error: errorOf(`batch.${key}`), onInput: (value: string) => set({ batch: { ...batch, [key]: value } }),
  });
  return (
    <>
      <Checkbox label={t('batch.enabled')} hint={t('batch.hint')} checked={batch.enabled} onChange={(enabled) => set({ batch: { ...batch, enabled } })} />
      {batch.enabled && (
        <div class="halves">
          <TextField inputMode="numeric" placeholder="100" {...bind('maxEvents')} />
          <TextField placeholder="1s" {...bind('maxWait')} />
          <TextField inputMode="numeric" placeholder="1048576" {...bind('maxBytes')} />
        </div>
      )}
      <FieldError error={errorOf('batch')} />
    </>
  );
}
