import { useSession } from '../app/session';
import { t } from '../i18n';
import { Select, TextArea, TextField } from '../ui/fields';
import type { Lock, SectionProps } from './draft';
import { Preview, usePreview } from './Preview';
import { formatChoices, type TransformDraft } from './shaping';

/** The filter and the transform, with one preview of both. */
export function Expressions({ draft, set, errorOf }: SectionProps) {
  const { team, me } = useSession();
  const preview = usePreview(draft);
  const lock = (name: Lock) => !team && draft.locked.includes(name) && { disabled: true, hint: t('locked.byProvider') };
  const errorAt = (key: string) => errorOf(key) ?? (preview.refusal?.field === key ? preview.refusal.cause : undefined);
  const change = (changes: Partial<TransformDraft>) => set({ transform: { ...draft.transform, ...changes } });
  const bind = (key: 'body' | 'contentType' | 'headers') => ({
    label: t(`transform.${key}`), hint: t(`transform.${key}.hint`), value: draft.transform[key], error: errorAt(`transform.${key}`),
    onInput: (value: string) => change({ [key]: value }), ...lock('transform'),
  });
  return (
    <>
      <TextArea
        label={t('form.filter.expression')}
        hint={t('form.filter.hint')}
        placeholder="payload.amount > 100"
        rows={2}
        value={draft.filter}
        error={errorAt('filter')}
        onInput={(filter) => set({ filter })}
        {...lock('filter')}
      />
      <Select
        label={t('transform.format')}
        value={draft.transform.format}
        options={formatChoices(draft.transform.format, me.defaultTransform === true).map(([format, named]) => [format, t(`format.${named}`)] as const)}
        error={errorOf('transform')}
        onChange={(format) => change({ format })}
        {...lock('transform')}
      />
      {draft.transform.format === 'custom' && (
        <>
          <TextArea placeholder={'{"text": "Received " + field}'} {...bind('body')} />
          <TextField mono placeholder="application/json" suggestions={['application/x-www-form-urlencoded', 'text/plain', 'application/xml']} {...bind('contentType')} />
        </>
      )}
      {draft.transform.format !== 'unset' && draft.transform.format !== 'original' && <TextArea rows={2} placeholder="X-Order: payload.id" {...bind('headers')} />}
      <Preview {...preview} />
    </>
  );
}
