import { useState } from 'preact/hooks';
import { api, body, data } from '../api/client';
import { describe, hasStatus } from '../api/error';
import { getEvent } from '../api/events';
import { useEventTypes } from '../api/eventTypes';
import type { EventType, Previewed, Transform } from '../api/types';
import { useAction } from '../api/useAction';
import { useQuery } from '../api/useQuery';
import { useSession } from '../app/session';
import { t } from '../i18n';
import { indent } from '../json/indent';
import { isJson } from '../json/scan';
import { Button } from '../ui/Button';
import { Code } from '../ui/Code';
import { FieldError, TextArea, TextField } from '../ui/fields';
import { Notice } from '../ui/Notice';
import { useDebounced } from '../ui/useDebounced';
import { eventsOf, type Draft } from './draft';
import { fieldErrorOf } from './fieldError';
import { transformOf } from './shaping';
import { covers } from './subscriptions';

interface Sample {
  field: string;
  payload: string;
}

interface Trial {
  events: string[];
  batch: Record<string, never> | undefined;
  filter: string;
  transform: Transform | undefined;
  tenant: string | undefined;
}

const fallback: Sample = { field: 'order.paid', payload: '{\n  "amount": 250\n}' };

/** Indenting could take a large payload past the size that the API accepts. */
const editable = (payload: string) => (payload.length < 20_000 ? indent(payload) : payload);

/** Suggests an event that the endpoint subscribes to, with its type's example if one has any. */
function suggestedSample(events: string[], types: EventType[]): Sample {
  const subscribed = (field: string) => events.length === 0 || events.some((pattern) => covers(pattern, field));
  const own = types.filter(({ field }) => subscribed(field));
  const type = own.find(({ example }) => example) ?? own[0];
  const field = type?.field ?? (subscribed(fallback.field) ? undefined : events[0]?.replace('*', 'example'));
  return { field: field ?? fallback.field, payload: type?.example ? editable(type.example) : fallback.payload };
}

function preview(trial: Trial, { field, payload }: Sample, signal: AbortSignal): Promise<Previewed> {
  // The payload goes into the request as text, so that expressions see its numbers as they were typed.
  const bodySerializer = (rest: unknown) => `${JSON.stringify(rest).slice(0, -1)},"payload":${payload}}`;
  return data(api.POST('/previews', { body: { field: field.trim() || fallback.field, ...trial }, bodySerializer, signal }));
}

/** Tries the draft's subscriptions, filter, transform and batches on a sample event, whenever one of them has settled. */
export function usePreview(draft: Draft) {
  const { team, me } = useSession();
  const types = useEventTypes().data ?? [];
  const [chosen, setSample] = useState<Sample>();
  const events = eventsOf(draft);
  const sample = chosen ?? suggestedSample(events, types);

  const typed: Trial = {
    events, filter: draft.filter.trim(), transform: transformOf(draft.transform) ?? undefined, batch: draft.batch.enabled ? {} : undefined,
    tenant: (team && draft.tenant.trim()) || undefined,
  };
  const trial = JSON.parse(useDebounced(JSON.stringify(typed))) as Trial;
  const settled = { field: useDebounced(sample.field), payload: useDebounced(sample.payload) };
  const valid = isJson(settled.payload);
  const reshaped = Boolean(trial.transform ?? trial.batch ?? me.defaultTransform);
  const idle = !trial.filter && !reshaped;
  const result = useQuery([trial, settled], async (signal) => (!idle && valid ? preview(trial, settled, signal) : null));
  const refusal = hasStatus(result.error, 422) ? fieldErrorOf(result.error, team) : undefined;
  return { types, sample, setSample, trial, valid, idle, reshaped, result, refusal };
}

export function Preview({ types, sample, setSample, trial, valid, idle, reshaped, result, refusal }: ReturnType<typeof usePreview>) {
  const chooseField = (field: string) => {
    const example = types.find((type) => type.field === field)?.example;
    setSample({ field, payload: example ? editable(example) : sample.payload });
  };
  const latest = useAction(async () => {
    const query = { limit: 1, payloads: false, tenant: trial.tenant };
    const [newest] = (await body(api.GET('/events', { params: { query } }))).data;
    if (!newest) throw new Error(t('events.empty'));
    setSample({ field: newest.field, payload: editable((await getEvent(newest.id)).payload) });
  });
  const sent = result.data;
  const headers = sent && Object.entries({ 'Content-Type': sent.contentType, ...sent.headers }).map(([name, value]) => `${name}: ${value ?? ''}`);
  const named = { field: sample.field.trim() || fallback.field };
  const unsent = { filtered: t('preview.filtered'), not_subscribed: t('preview.notSubscribed', named), internal: t('preview.internal', named) };
  const shownAtField = refusal?.field === 'filter' || refusal?.field.startsWith('transform.');

  return (
    <div class="well stack tight">
      <div class="section-head">
        <h3>{t('preview.title')}</h3>
        <Button small busy={latest.busy} onClick={latest.run}>{t('preview.latest')}</Button>
      </div>
      <FieldError error={latest.error && describe(latest.error)} />
      {/* Enter would submit the form around the preview. */}
      <TextField mono label={t('preview.field')} value={sample.field} suggestions={types.map(({ field }) => field)} onInput={chooseField} onEnter={() => undefined} />
      <TextArea label={t('preview.payload')} rows={6} value={sample.payload} error={valid ? undefined : t('preview.notJson')} onInput={(payload) => setSample({ ...sample, payload })} />
      <div role="status">
        {sent?.matches === true && <Notice tone="good">{t('preview.matches')}</Notice>}
        {sent?.reason && <Notice tone="neutral" icon="filter">{unsent[sent.reason]}</Notice>}
        {result.error && !shownAtField && <Notice tone="bad">{refusal?.field === 'batch' || refusal?.field === 'events' ? refusal.cause : describe(result.error)}</Notice>}
        {idle && <p class="hint">{t('preview.noFilter')}</p>}
      </div>
      {reshaped && sent?.matches && <Code label={t('preview.request')}>{`${headers?.join('\n') ?? ''}\n\n${sent.body ?? ''}`}</Code>}
    </div>
  );
}
