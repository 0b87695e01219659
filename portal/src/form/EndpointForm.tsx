import { useEffect, useRef, useState } from 'preact/hooks';
import type { Endpoint } from '../api/types';
import { useAction } from '../api/useAction';
import { useSession } from '../app/session';
import { t } from '../i18n';
import { Button, LinkButton } from '../ui/Button';
import { Card } from '../ui/Card';
import { TextField } from '../ui/fields';
import { ErrorNotice } from '../ui/Notice';
import { Segmented } from '../ui/Segmented';
import { Advanced } from './Advanced';
import { Batching } from './Batching';
import { Credentials } from './Credentials';
import type { Draft, SectionProps } from './draft';
import { EventPicker } from './EventPicker';
import { Expressions } from './Expressions';
import { fieldErrorOf } from './fieldError';
import { Section } from './Section';

interface Props {
  initial: Draft;
  endpoint?: Endpoint;
  cancelHref: string;
  save: (draft: Draft) => Promise<void>;
}

export function EndpointForm({ initial, endpoint, cancelHref, save }: Props) {
  const { team } = useSession();
  const [draft, setDraft] = useState(initial);
  const set = (changes: Partial<Draft>) => setDraft((before) => ({ ...before, ...changes }));
  const saving = useAction(() => save(draft));
  const refusal = fieldErrorOf(saving.error);
  const errorOf = (key: string) => (refusal?.field === key ? refusal.cause : undefined);
  const section: SectionProps = { draft, set, endpoint, errorOf };

  // The field at fault may be far up the page, or in a closed section. If it is not on the page, the cause goes below.
  const form = useRef<HTMLFormElement>(null);
  const [unplaced, setUnplaced] = useState<Error>();
  useEffect(() => {
    const message = fieldErrorOf(saving.error) && form.current?.querySelector('.field-error');
    setUnplaced(message ? undefined : saving.error);
    message?.closest('details')?.setAttribute('open', '');
    message?.parentElement?.querySelector<HTMLElement>('input, textarea, button')?.focus();
  }, [saving.error]);

  const submit = (event: Event) => {
    event.preventDefault();
    saving.run();
  };
  return (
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
          onChange={(choice) => set({ allEvents: choice === 'all', typedEvents: [] })}
        />
        {!draft.allEvents && <EventPicker selected={draft.events} error={errorOf('events')} onChange={(events) => set({ events })} onType={(typedEvents) => set({ typedEvents })} />}
      </Card>
      <Section title={t('form.expressions')} description={t('form.expressions.text')} startOpen={initial.filter !== '' || initial.transform.format !== 'original'}>
        <Expressions {...section} />
      </Section>
      <Section title={t('batch.title')} description={t('batch.text')} startOpen={initial.batch.enabled}><Batching {...section} /></Section>
      <Section title={t('form.credentials')} description={t('form.credentials.text')} startOpen={[initial.headers, initial.oauth2, initial.tls, initial.login].includes('keep')}>
        <Credentials {...section} />
      </Section>
      <Section title={t('form.advanced')} description={t('form.advanced.text')} startOpen={false}><Advanced {...section} /></Section>
      <ErrorNotice error={unplaced} />
      <div class="actions end">
        <LinkButton href={cancelHref}>{t('action.cancel')}</LinkButton>
        <Button submit kind="primary" busy={saving.busy}>{t(endpoint ? 'form.save' : 'form.create')}</Button>
      </div>
    </form>
  );
}
