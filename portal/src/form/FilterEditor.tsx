import { useState } from 'preact/hooks';
import { api, body, data } from '../api/client';
import { describe, hasStatus } from '../api/error';
import { getEvent } from '../api/events';
import { useEventTypes } from '../api/eventTypes';
import { useAction } from '../api/useAction';
import { useQuery } from '../api/useQuery';
import { useSession } from '../app/session';
import { t } from '../i18n';
import { indent } from '../json/indent';
import { isJson } from '../json/scan';
import { Button } from '../ui/Button';
import { FieldError, TextArea, TextField } from '../ui/fields';
import { Notice } from '../ui/Notice';
import { useDebounced } from '../ui/useDebounced';
import type { SectionProps } from './draft';
import { fieldErrorOf } from './fieldError';
import { covers } from './subscriptions';

interface Sample {
  field: string;
  payload: string;
}

const fallback: Sample = { field: 'order.paid', payload: '{\n  "amount": 250\n}' };

/** Indenting could take a large payload past the size that the API accepts. */
const editable = (payload: string) => (payload.length < 20_000 ? indent(payload) : payload);

async function preview(filter: string, tenant: string | undefined, { field, payload }: Sample, signal: AbortSignal): Promise<boolean> {
  // The payload goes into the request as text, so that the filter sees its numbers as they were typed.
  const bodySerializer = (rest: unknown) => `${JSON.stringify(rest).slice(0, -1)},"payload":${payload}}`;
  return (await data(api.POST('/previews', { body: { field: field.trim() || fallback.field, filter, tenant }, bodySerializer, signal }))).matches;
}

export function FilterEditor({ draft, set, errorOf }: SectionProps) {
  const { team } = useSession();
  const examples = useEventTypes().data?.filter(({ example }) => example !== undefined) ?? [];
  const [chosen, setChosen] = useState<Sample>();
  const suggested = examples.find(({ field }) => draft.events.some((pattern) => covers(pattern, field))) ?? examples[0];
  const sample = chosen ?? (suggested?.example ? { field: suggested.field, payload: editable(suggested.example) } : fallback);

  const filter = useDebounced(draft.filter.trim());
  const settled = { field: useDebounced(sample.field), payload: useDebounced(sample.payload) };
  const valid = isJson(settled.payload);
  const tenant = useDebounced((team && draft.tenant.trim()) || undefined);
  const verdict = useQuery([filter, tenant, settled], async (signal) => (filter && valid ? preview(filter, tenant, settled, signal) : null));
  const refusal = hasStatus(verdict.error, 422) ? fieldErrorOf(verdict.error) : undefined;

  const chooseField = (field: string) => {
    const example = examples.find((type) => type.field === field)?.example;
    setChosen({ field, payload: example ? editable(example) : sample.payload });
  };
  const latest = useAction(async () => {
    const query = { limit: 1, payloads: false, tenant };
    const [newest] = (await body(api.GET('/events', { params: { query } }))).data;
    if (!newest) throw new Error(t('events.empty'));
    setChosen({ field: newest.field, payload: editable((await getEvent(newest.id)).payload) });
  });

  return (
    <>
      <TextArea
        label={t('form.filter.expression')}
        hint={t('form.filter.hint')}
        placeholder="payload.amount > 100"
        rows={2}
        value={draft.filter}
        error={refusal?.field === 'filter' ? refusal.cause : errorOf('filter')}
        onInput={(value) => set({ filter: value })}
      />
      <div class="well stack tight">
        <div class="section-head">
          <h3>{t('preview.title')}</h3>
          <Button small busy={latest.busy} onClick={latest.run}>{t('preview.latest')}</Button>
        </div>
        <FieldError error={latest.error && describe(latest.error)} />
        <TextField mono label={t('preview.field')} value={sample.field} suggestions={examples.map(({ field }) => field)} onInput={chooseField} />
        <TextArea label={t('preview.payload')} rows={6} value={sample.payload} error={valid ? undefined : t('preview.notJson')} onInput={(payload) => setChosen({ ...sample, payload })} />
        <div role="status">
          {verdict.data === true && <Notice tone="good">{t('preview.matches')}</Notice>}
          {verdict.data === false && <Notice tone="neutral" icon="filter">{t('preview.filtered')}</Notice>}
          {verdict.error && refusal?.field !== 'filter' && <Notice tone="bad">{describe(verdict.error)}</Notice>}
          {!filter && <p class="hint">{t('preview.noFilter')}</p>}
        </div>
      </div>
    </>
  );
}
