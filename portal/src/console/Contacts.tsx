import { useState } from 'preact/hooks';
import { api, data } from '../api/client';
import { describe, hasStatus } from '../api/error';
import type { Tenant } from '../api/types';
import { useAction } from '../api/useAction';
import { refreshAll } from '../api/useQuery';
import { useSession } from '../app/session';
import { languages, matchLanguage, t } from '../i18n';
import { Button } from '../ui/Button';
import { Card } from '../ui/Card';
import { Dialog } from '../ui/Dialog';
import { Fact, Facts } from '../ui/Facts';
import { Select, TextArea } from '../ui/fields';
import { ErrorNotice } from '../ui/Notice';

const languageOf = ({ language }: Tenant) => matchLanguage(language ? [language] : []);

const languageOptions = Object.entries(languages).map(([tag, { name }]) => [tag, name] as const);

/** Splits a list as mail programs copy it. A comma within a quoted name does not end an address. */
const splitAddresses = (text: string): string[] => (text.match(/(?:"[^"\n]*"|[^,;\n])+/g) ?? []).map((part) => part.trim()).filter(Boolean);

/** Words a refusal of the list in the reader's language, with the address that the API has pointed at. */
function describeRefusal(error: Error, sent: readonly string[]): string {
  const address = sent[Number(/^contacts\[(\d+)\]/.exec(error.message)?.[1])];
  if (address) return t('contacts.invalid', { address });
  return error.message.startsWith('contacts:') ? t('contacts.tooMany') : describe(error);
}

function ContactsDialog({ tenant, onClose }: { tenant: Tenant; onClose: () => void }) {
  const [text, setText] = useState(tenant.contacts.join('\n'));
  // The language is sent only if it was chosen, so that a tenant without one stays so.
  const [language, setLanguage] = useState<string>();
  const [sent, setSent] = useState<string>();
  const save = useAction(async () => {
    setSent(text);
    await data(api.PATCH('/tenants/{tenant}', { params: { path: { tenant: tenant.id } }, body: { contacts: splitAddresses(text), language } }));
    refreshAll();
    onClose();
  });
  const refused = hasStatus(save.error, 422);
  const refusal = save.error && refused && sent === text ? describeRefusal(save.error, splitAddresses(text)) : undefined;
  const footer = (
    <>
      <Button onClick={onClose}>{t('action.cancel')}</Button>
      <Button submit kind="primary" busy={save.busy}>{t('action.save')}</Button>
    </>
  );
  return (
    <Dialog title={t('contacts.edit')} onClose={onClose} onSubmit={save.run} footer={footer}>
      <TextArea rows={5} label={t('contacts.addresses')} hint={t('contacts.addresses.hint')} value={text} error={refusal} onInput={setText} />
      <Select label={t('contacts.language')} value={language ?? languageOf(tenant)} options={languageOptions} onChange={setLanguage} />
      {!refused && <ErrorNotice error={save.error} />}
    </Dialog>
  );
}

export function Contacts({ tenant }: { tenant: Tenant }) {
  const { canManage } = useSession();
  const [editing, setEditing] = useState(false);
  const actions = canManage && !tenant.offboarding && <Button small icon="edit" onClick={() => setEditing(true)}>{t('contacts.edit')}</Button>;
  return (
    <Card title={t('contacts.title')} description={t('contacts.description')} actions={actions}>
      {tenant.contacts.length ? (
        <Facts>
          <Fact name={t('contacts.addresses')}>{tenant.contacts.map((address) => <div key={address}>{address}</div>)}</Fact>
          <Fact name={t('contacts.language')}>{languages[languageOf(tenant)].name}</Fact>
        </Facts>
      ) : (
        <p class="muted">{t('contacts.empty')}</p>
      )}
      {editing && <ContactsDialog tenant={tenant} onClose={() => setEditing(false)} />}
    </Card>
  );
}
