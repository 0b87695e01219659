import { useSession } from '../app/session';
import { t } from '../i18n';
import { Checkbox, Select, TextField } from '../ui/fields';
import { locks, type Lock, type SectionProps } from './draft';

type TextKey = 'rateLimit' | 'timeout' | 'retry' | 'autoDisable' | 'maxConcurrency' | 'externalId' | 'secret';

export function Advanced({ draft, set, endpoint, errorOf }: SectionProps) {
  const { team } = useSession();
  const bind = (key: TextKey) => ({
    label: t(`form.${key}`), hint: t(`form.${key}.hint`), value: draft[key], error: errorOf(key), onInput: (value: string) => set({ [key]: value }),
  });
  const setLock = (name: Lock, on: boolean) => set({ locked: locks.filter((lock) => (lock === name ? on : draft.locked.includes(lock))) });
  return (
    <>
      <Checkbox label={t('form.ordered')} hint={t('form.ordered.hint')} checked={draft.ordered} onChange={(ordered) => set({ ordered })} />
      {team && locks.map((name) => <Checkbox key={name} label={t(`locked.${name}`)} checked={draft.locked.includes(name)} onChange={(on) => setLock(name, on)} />)}
      <div class="halves">
        <TextField inputMode="numeric" {...bind('rateLimit')} />
        <TextField {...bind('externalId')} />
        {team && (
          <>
            <TextField {...bind('timeout')} />
            <TextField {...bind('retry')} />
            <TextField inputMode="numeric" {...bind('autoDisable')} />
            <TextField inputMode="numeric" {...bind('maxConcurrency')} />
          </>
        )}
        {!endpoint && (
          <>
            <Select
              label={t('form.signingKeyType')}
              hint={t('form.signingKeyType.hint')}
              value={draft.signingKeyType}
              options={[['HMAC', t('form.hmac')], ['Ed25519', t('form.ed25519')]]}
              onChange={(signingKeyType) => set({ signingKeyType })}
            />
            {draft.signingKeyType === 'HMAC' && <TextField mono type="password" {...bind('secret')} />}
          </>
        )}
      </div>
    </>
  );
}
