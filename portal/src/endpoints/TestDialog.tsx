import { useState } from 'preact/hooks';
import { api, data } from '../api/client';
import { byId } from '../api/endpoints';
import { useEventTypes } from '../api/eventTypes';
import type { Endpoint, TestOutcome } from '../api/types';
import { useAction } from '../api/useAction';
import { Answer, describeResponse } from '../history/outcome';
import { t } from '../i18n';
import { formatDuration } from '../i18n/format';
import { JsonView } from '../json/JsonView';
import { Button } from '../ui/Button';
import { Dialog } from '../ui/Dialog';
import { Select } from '../ui/fields';
import { ErrorNotice, Notice } from '../ui/Notice';

/** Sends test requests: the example of an event type, or else `entrega.test`. */
export function useTest(id: string) {
  const [outcome, setOutcome] = useState<TestOutcome>();
  const action = useAction(async (field?: string) => {
    setOutcome(undefined);
    setOutcome(await data(api.POST('/webhook-endpoints/{id}/test', { params: byId(id), body: { field } })));
  });
  return { ...action, outcome };
}

export function TestResult({ outcome, error }: { outcome: TestOutcome | undefined; error: Error | undefined }) {
  if (!outcome) return <ErrorNotice error={error} />;
  const { status, durationMs } = outcome;
  return (
    <>
      <Notice role="alert" tone={status === 'succeeded' ? 'good' : 'bad'} title={t(`test.${status}`)}>
        {describeResponse(outcome)} · {formatDuration(durationMs)}
      </Notice>
      <Answer {...outcome} />
    </>
  );
}

export function TestDialog({ endpoint, onClose }: { endpoint: Endpoint; onClose: () => void }) {
  const examples = useEventTypes().data?.filter(({ example }) => example !== undefined) ?? [];
  const [field, setField] = useState('');
  const test = useTest(endpoint.id);
  const example = examples.find((type) => type.field === field)?.example;
  const footer = (
    <>
      <Button onClick={onClose}>{t('action.done')}</Button>
      <Button submit kind="primary" icon="send" busy={test.busy}>{t('test.send')}</Button>
    </>
  );
  return (
    <Dialog wide title={t('test.title')} onClose={onClose} onSubmit={() => test.run(field || undefined)} footer={footer}>
      <Select
        label={t('column.eventType')}
        hint={t('test.hint')}
        value={field}
        options={[['', 'entrega.test'], ...examples.map((type) => [type.field, type.field] as const)]}
        onChange={setField}
      />
      {example && <JsonView text={example} label={t('catalogue.example')} fileName={`${field}.json`} />}
      <TestResult {...test} />
    </Dialog>
  );
}
