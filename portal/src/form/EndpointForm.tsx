import type { ComponentChildren } from 'preact';
import { useCallback, useEffect, useRef, useState, type Dispatch, type StateUpdater } from 'preact/hooks';
import type { Endpoint } from '../api/types';
import { useAction } from '../api/useAction';
import { useSession } from '../app/session';
import { t } from '../i18n';
import { Button, LinkButton } from '../ui/Button';
import { Card } from '../ui/Card';
import { TextField } from '../ui/fields';
import { Notice } from '../ui/Notice';
import { Segmented } from '../ui/Segmented';
import { Advanced } from './Advanced';
import { Batching } from './Batching';
import { Credentials } from './Credentials';
import type { Draft, SectionProps } from './draft';
import { EventPicker } from './EventPicker';
import { Expressions } from './Expressions';
import { describeFailure, fieldErrorOf } from './fieldError';
import { LeaveGuard } from './LeaveGuard';
import { Section } from './Section';
import { same } from './typed';

interface Props {
  /** What is stored, or the empty form. Leaving asks first if the draft differs from it. */
  initial: Draft;
  draft: Draft;
  setDraft: Dispatch<StateUpdater<Draft>>;
  endpoint?: Endpoint;
  cancelHref: string;
  save: () => Promise<void>;
  /** Shown above the buttons. */
  children?: ComponentChildren;
}

/** The parts of the draft in which a refusal of a REST key can be corrected, where they are not just the one of that name. */
const remedies: Partial<Record<string, (keyof Draft)[]>> = {
  url: ['url', 'tenant', 'headers', 'login'],
  events: ['allEvents', 'events', 'typedEvents', 'unclearEvent'],
  headers: ['headers', 'url', 'oauth2'],
  oauth2: ['oauth2', 'url', 'headers'],
  tls: ['tls', 'url'],
  credentials: ['login', 'url'],
  transform: ['transform', 'batch'],
  batch: ['batch', 'transform'],
  secret: ['secret', 'signingKeyType'],
  externalId: ['externalId', 'tenant'],
};

function isTouched(field: string, refused: Draft, draft: Draft): boolean {
  const [key = ''] = field.split('.');
  return (remedies[key] ?? [key as keyof Draft]).some((part) => !same(refused[part], draft[part]));
}

export function EndpointForm({ initial, draft, setDraft, endpoint, cancelHref, save, children }: Props) {
  const { team } = useSession();
  const set = useCallback((changes: Partial<Draft>) => setDraft((before) => ({ ...before, ...changes })), [setDraft]);
  const submitted = useRef(draft);
  const saving = useAction(() => {
    submitted.current = draft;
    return save();
  });
  const refusal = fieldErrorOf(saving.error, team);
  const error = refusal && isTouched(refusal.field, submitted.current, draft) ? undefined : saving.error;
  const errorOf = (key: string) => (error && refusal?.field === key ? refusal.cause : undefined);
  const section: SectionProps = { draft, set, endpoint, errorOf };

  // The field at fault may be far up the page, or in a closed section. If it is not on the page, the cause goes below.
  const form = useRef<HTMLFormElement>(null);
  const [unplaced, setUnplaced] = useState<Error>();
  useEffect(() => {
    const cause = fieldErrorOf(saving.error, team)?.cause;
    const message = [...(form.current?.querySelectorAll('.field-error') ?? [])].find(({ textContent }) => textContent === cause);
    setUnplaced(message ? undefined : saving.error);
    message?.closest('details')?.setAttribute('open', '');
    message?.parentElement?.querySelector<HTMLElement>('input, textarea, select, button')?.focus();
  }, [saving.error, team]);

  const submit = (event: Event) => {
    event.preventDefault();
    saving.run();
  };
  const fields = (
    <form ref={form} class="stack" noValidate onSubmit={submit}>
      <Card>
        <TextField mono required inputMode="url" label="URL" hint={t('form.url.hint')} placeholder="https://example.com/webhooks" value={draft.url} error={errorOf('url')} onInput={(url) => set({ url })} />
        <TextField label={t('form.name')} hint={t('form.name.hint')} value={draft.name} error={errorOf('name')} onInput={(name) => set({ name })} />
        {team && <TextField disabled={!!endpoint} label={t('column.tenant')} hint={t('form.tenant.hint')} value={draft.tenant} error={errorOf('tenant')} onInput={(tenant) => set({ tenant })} />}
      </Card>
      <Card title={t('nav.events')} description={t('form.events.text')}>
        <Segmented
          label={t('nav.events')}
          value={draft.allEvents ? 'all' : 'some'}
          options={[['all', t('events.all')], ['some', t('form.events.some')]]}
          onChange={(choice) => set({ allEvents: choice === 'all', typedEvents: [], unclearEvent: '' })}
        />
        {!draft.allEvents && <EventPicker {...section} />}
      </Card>
      <Section title={t('form.expressions')} description={t('form.expressions.text')} startOpen={initial.filter !== '' || initial.transform.format !== 'unset'}>
        <Expressions {...section} />
      </Section>
      <Section title={t('batch.title')} description={t('batch.text')} startOpen={initial.batch.enabled}><Batching {...section} /></Section>
      <Section title={t('form.credentials')} description={t('form.credentials.text')} startOpen={[initial.headers, initial.oauth2, initial.tls, initial.login].includes('keep')}>
        <Credentials {...section} />
      </Section>
      <Section title={t('form.advanced')} description={t('form.advanced.text')} startOpen={false}><Advanced {...section} /></Section>
      {error && error === unplaced && <Notice tone="bad" role="alert">{refusal?.cause ?? describeFailure(error, team)}</Notice>}
      {children}
      <div class="actions end">
        <LinkButton href={cancelHref}>{t('action.cancel')}</LinkButton>
        <Button submit kind="primary" busy={saving.busy}>{t(endpoint ? 'form.save' : 'form.create')}</Button>
      </div>
    </form>
  );
  return <>{fields}{!same({ ...draft, splitPatterns: [] }, initial) && <LeaveGuard />}</>;
}
