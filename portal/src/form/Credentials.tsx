import type { ComponentChildren } from 'preact';
import type { Endpoint } from '../api/types';
import { describeTls } from '../endpoints/Configuration';
import { t } from '../i18n';
import { Button } from '../ui/Button';
import { Checkbox, FieldError, TextArea, TextField } from '../ui/fields';
import { blanksOf, pemKeys, staysStored, storedHeaderName, type Header, type Replaceable } from './credentialDraft';
import type { SectionProps } from './draft';
import { loginKeysOf } from './shaping';

interface CredentialProps<T> {
  title: string;
  hint: string;
  value: Replaceable<T>;
  /** What can be said of the stored credential, if there is one. */
  stored: string | null | undefined;
  blank: T;
  error: string | undefined;
  onChange: (value: Replaceable<T>) => void;
  children: (value: T) => ComponentChildren;
}

function Credential<T>({ title, hint, value, stored, blank, error, onChange, children }: CredentialProps<T>) {
  const editing = value !== 'keep' && value !== null;
  const named = (action: string) => `${action}: ${title}`;
  return (
    <div class="credential stack tight" role="group" aria-label={title}>
      <div class="section-head">
        <div>
          <h3>{title}</h3>
          <p class="hint">{value === 'keep' ? <code>{stored}</code> : !stored ? hint : t(editing ? 'credential.changing' : 'credential.removing')}</p>
        </div>
        <div class="actions">
          {value === 'keep' ? (
            <>
              <Button small label={named(t('credential.change'))} onClick={() => onChange(blank)}>{t('credential.change')}</Button>
              <Button small label={named(t('action.remove'))} onClick={() => onChange(null)}>{t('action.remove')}</Button>
            </>
          ) : stored ? (
            <Button small label={named(t('action.keep'))} onClick={() => onChange('keep')}>{t('action.keep')}</Button>
          ) : (
            <Button small label={named(t(editing ? 'action.remove' : 'action.add'))} onClick={() => onChange(editing ? null : blank)}>{t(editing ? 'action.remove' : 'action.add')}</Button>
          )}
        </div>
      </div>
      {editing && children(value)}
      <FieldError error={error} />
    </div>
  );
}

const unchangedOr = (stored: unknown, example?: string) => (stored ? t('credential.unchanged') : example);

function HeaderRows({ rows, endpoint, onChange }: { rows: Header[]; endpoint: Endpoint | undefined; onChange: (rows: Header[]) => void }) {
  return (
    <>
      {rows.map((row, i) => (
        <div key={i} class="header-row">
          <TextField mono hideLabel label={t('header.name', { number: i + 1 })} placeholder="Authorization" value={row.name} onInput={(name) => onChange(rows.with(i, { ...row, name }))} />
          <TextField mono hideLabel label={t('header.value', { number: i + 1 })} placeholder={unchangedOr(storedHeaderName(row.name, endpoint), 'Bearer …')} value={row.value} onInput={(value) => onChange(rows.with(i, { ...row, value }))} />
          <Button kind="quiet" icon="close" label={t('header.remove', { number: i + 1 })} onClick={() => onChange(rows.toSpliced(i, 1))} />
        </div>
      ))}
      <div><Button small icon="plus" onClick={() => onChange([...rows, { name: '', value: '' }])}>{t('header.add')}</Button></div>
    </>
  );
}

function Headers({ draft, set, endpoint, errorOf }: SectionProps) {
  return (
    <Credential title={t('form.headers')} hint={t('form.headers.hint')} value={draft.headers} stored={endpoint?.headerNames.join(', ')} blank={blanksOf(endpoint).headers} error={errorOf('headers')} onChange={(headers) => set({ headers })}>
      {(rows) => <HeaderRows rows={rows} endpoint={endpoint} onChange={(headers) => set({ headers })} />}
    </Credential>
  );
}

function OAuth2Fields({ draft, set, endpoint, errorOf }: SectionProps) {
  const stored = endpoint?.oauth2;
  return (
    <Credential title="OAuth 2.0" hint={t('oauth2.hint')} value={draft.oauth2} stored={stored && (stored.tokenURL ?? t('credential.set'))} blank={blanksOf(endpoint).oauth2} error={errorOf('oauth2')} onChange={(oauth2) => set({ oauth2 })}>
      {(value) => {
        const bind = (key: keyof typeof value) => ({
          label: t(`oauth2.${key}`), value: value[key], error: errorOf(`oauth2.${key}`), onInput: (typed: string) => set({ oauth2: { ...value, [key]: typed } }),
        });
        return (
          <>
            <TextField mono inputMode="url" placeholder="https://auth.example.com/oauth/token" {...bind('tokenURL')} />
            <div class="halves"><TextField mono {...bind('clientID')} /><TextField mono type="password" placeholder={unchangedOr(stored)} {...bind('clientSecret')} /></div>
            <TextField mono hint={t('oauth2.scopes.hint')} {...bind('scopes')} />
            <TextArea rows={2} placeholder="audience=https://api.example.com" hint={t('oauth2.params.hint')} {...bind('params')} />
          </>
        );
      }}
    </Credential>
  );
}

function TlsFields({ draft, set, endpoint, errorOf }: SectionProps) {
  const stored = endpoint?.tls;
  return (
    <Credential title="TLS" hint={t('tls.hint')} value={draft.tls} stored={stored && describeTls(stored)} blank={blanksOf(endpoint).tls} error={errorOf('tls')} onChange={(tls) => set({ tls })}>
      {(value) => (
        <>
          {pemKeys.map((key) => (
            <TextArea
              key={key}
              label={t(`tls.${key}`)}
              placeholder={unchangedOr(staysStored(key, value, endpoint), `-----BEGIN ${key === 'key' ? 'PRIVATE KEY' : 'CERTIFICATE'}-----`)}
              value={value[key]}
              error={errorOf(`tls.${key}`)}
              onInput={(typed) => set({ tls: { ...value, [key]: typed } })}
            />
          ))}
          {stored?.hasCa && <Checkbox label={t('tls.removeCa')} checked={value.removeCa} onChange={(removeCa) => set({ tls: { ...value, removeCa } })} />}
          {stored?.hasCertificate && <Checkbox label={t('tls.removeCertificate')} checked={value.removeCertificate} onChange={(removeCertificate) => set({ tls: { ...value, removeCertificate } })} />}
          <Checkbox label={t('tls.systemRoots')} checked={value.systemRoots} onChange={(systemRoots) => set({ tls: { ...value, systemRoots } })} />
        </>
      )}
    </Credential>
  );
}

function LoginFields({ draft, set, endpoint, errorOf }: SectionProps) {
  const keys = loginKeysOf(draft.url);
  if (!keys && draft.login === null && !endpoint?.hasCredentials) return null;
  const [nameKey, secretKey] = keys ?? (['username', 'password'] as const);
  const stored = endpoint?.hasCredentials ? t('credential.set') : null;
  return (
    <Credential title={t('login.title')} hint={t('login.hint')} value={draft.login} stored={stored} blank={blanksOf(endpoint).login} error={errorOf('credentials')} onChange={(login) => set({ login })}>
      {(value) => (
        <div class="halves">
          <TextField mono label={t(`login.${nameKey}`)} placeholder={unchangedOr(stored)} value={value.name} onInput={(name) => set({ login: { ...value, name } })} />
          <TextField mono type="password" label={t(`login.${secretKey}`)} placeholder={unchangedOr(stored)} value={value.secret} onInput={(secret) => set({ login: { ...value, secret } })} />
        </div>
      )}
    </Credential>
  );
}

export function Credentials(props: SectionProps) {
  return <><LoginFields {...props} /><Headers {...props} /><OAuth2Fields {...props} /><TlsFields {...props} /></>;
}
