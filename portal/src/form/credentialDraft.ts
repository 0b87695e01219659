import type { Endpoint } from '../api/types';
import { refuse } from './fieldError';
import { loginKeysOf } from './shaping';
import { same, text, words } from './typed';

export interface Header {
  name: string;
  value: string;
}

/** What each credential's fields hold when they are opened. Secret values cannot be read back, so those are empty. */
export function blanksOf(endpoint: Endpoint | undefined) {
  const { oauth2, tls, headerNames = [] } = endpoint ?? {};
  return {
    headers: (headerNames.length ? headerNames : ['']).map((name): Header => ({ name, value: '' })),
    oauth2: {
      tokenURL: oauth2?.tokenURL ?? '',
      clientID: oauth2?.clientID ?? '',
      clientSecret: '',
      scopes: oauth2?.scopes.join(' ') ?? '',
      params: Object.entries(oauth2?.params ?? {}).map(([name, value]) => `${name}=${value}`).join('\n'),
    },
    tls: { ca: '', certificate: '', key: '', removeCa: false, removeCertificate: false, systemRoots: tls?.systemRoots ?? false },
    login: { name: '', secret: '' },
  };
}

type Opened = ReturnType<typeof blanksOf>;

/** A stored credential is kept, removed (null) or opened. In an opened one, a secret value that is left empty is kept. */
export type Replaceable<T> = 'keep' | null | T;

export type CredentialDraft = { [Key in keyof Opened]: Replaceable<Opened[Key]> };

export const credentialKeys = ['headers', 'oauth2', 'tls', 'login'] as const;

export function credentialDraftOf(endpoint: Endpoint | undefined): CredentialDraft {
  return {
    headers: endpoint?.headerNames.length ? 'keep' : null,
    oauth2: endpoint?.oauth2 ? 'keep' : null,
    tls: endpoint?.tls ? 'keep' : null,
    login: endpoint?.hasCredentials ? 'keep' : null,
  };
}

const headerName = (typed: string) => typed.trim().replace(/:$/, '');

export const storedHeaderName = (typed: string, endpoint: Endpoint | undefined) => endpoint?.headerNames.find((name) => name.toLowerCase() === headerName(typed).toLowerCase());

export const pemKeys = ['ca', 'certificate', 'key'] as const;

export const staysStored = (key: (typeof pemKeys)[number], tls: Opened['tls'], endpoint: Endpoint | undefined): boolean =>
  (key === 'ca' ? endpoint?.tls?.hasCa && !tls.removeCa : endpoint?.tls?.hasCertificate && !tls.removeCertificate) ?? false;

function paramsOf(typed: string): Record<string, string> {
  const pairs = typed.split('\n').filter((line) => line.trim()).map((line) => /^([^=]+)=(.*)$/.exec(line.trim()) ?? refuse('oauth2.params'));
  return Object.fromEntries(pairs.map(([, name = '', value = '']) => [name.trim(), value.trim()]));
}

/** Returns the credentials as REST takes them. `keep` names the stored values that stay. */
export function credentialsOf(draft: CredentialDraft, url: string, endpoint: Endpoint | undefined) {
  const keep: string[] = [];
  const typedOrKept = (path: string, typed: string, stored: unknown) => {
    if (!text(typed) && stored) keep.push(path);
    return text(typed) ?? undefined;
  };
  const [blanks, stored] = [blanksOf(endpoint), credentialDraftOf(endpoint)];
  const sent = <Key extends keyof Opened, Body>(key: Key, convert: (value: Opened[Key]) => Body) => {
    const value = draft[key] as Replaceable<Opened[Key]>;
    if (value === 'keep' || (stored[key] && same(value, blanks[key]))) return undefined;
    return value === null ? null : convert(value);
  };

  const headers = sent('headers', (rows) => {
    const filled = rows.map(({ name, value }) => ({ name: headerName(name), value })).filter(({ name, value }) => name || text(value));
    const typed = filled.flatMap(({ name, value }, i): [string, string][] => {
      if (!name || !(text(value) ?? storedHeaderName(name, endpoint))) refuse('headers', { code: 'required' });
      if (filled.findIndex((other) => other.name.toLowerCase() === name.toLowerCase()) < i) refuse(`headers.${name}`, { code: 'repeated' });
      return typedOrKept(`headers.${name}`, value, true) ? [[name, value.trim()]] : [];
    });
    return filled.length ? Object.fromEntries(typed) : null;
  });
  const oauth2 = sent('oauth2', ({ tokenURL, clientID, clientSecret, scopes, params }) => ({
    tokenURL: tokenURL.trim(),
    clientID: clientID.trim(),
    clientSecret: typedOrKept('oauth2.clientSecret', clientSecret, stored.oauth2) ?? '',
    scopes: words(scopes),
    params: paramsOf(params),
  }));
  const tls = sent('tls', (value) => {
    const [ca, certificate, key] = pemKeys.map((part) => typedOrKept(`tls.${part}`, value[part], staysStored(part, value, endpoint)));
    const emptied = stored.tls && pemKeys.every((part) => !text(value[part]) && !staysStored(part, value, endpoint));
    return emptied ? null : { ca, certificate, key, systemRoots: value.systemRoots };
  });
  const credentials = sent('login', ({ name, secret }) => {
    const [nameKey, secretKey] = loginKeysOf(url) ?? ['username', 'password'];
    return { [nameKey]: typedOrKept(`credentials.${nameKey}`, name, stored.login), [secretKey]: typedOrKept(`credentials.${secretKey}`, secret, stored.login) };
  });
  return { headers, oauth2, tls, credentials, keep: keep.length ? keep : undefined };
}
