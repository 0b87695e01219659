import { useState } from 'preact/hooks';
import { api, body, data } from '../api/client';
import type { ConsoleToken, Token } from '../api/types';
import { useAction } from '../api/useAction';
import { usePage, type Page, type PageRequest } from '../api/usePage';
import { refreshAll, seldom, type QueryResult } from '../api/useQuery';
import { useSession } from '../app/session';
import { t } from '../i18n';
import { Button } from '../ui/Button';
import { Card } from '../ui/Card';
import { CopyButton } from '../ui/CopyButton';
import { Confirm, Dialog } from '../ui/Dialog';
import { Checkbox } from '../ui/fields';
import { ErrorNotice } from '../ui/Notice';
import { Paged } from '../ui/Paged';
import { Empty } from '../ui/states';
import { Table, type Column } from '../ui/Table';
import { RelativeTime } from '../ui/Time';

function LinkDialog({ tenant, onClose }: { tenant: string; onClose: () => void }) {
  const [readOnly, setReadOnly] = useState(false);
  const [link, setLink] = useState<{ url: string; expiresAt: string }>();
  const create = useAction(async () => {
    const token = await data(api.POST('/tenants/{tenant}/tokens', { params: { path: { tenant } }, body: { name: 'Console', scopes: readOnly ? ['read'] : undefined } }));
    // Without a public URL the API gives only a path.
    setLink({ url: new URL(token.portalUrl, location.href).href, expiresAt: token.expiresAt });
    refreshAll();
  });
  const footer = (
    <>
      {!link && <Button onClick={onClose}>{t('action.cancel')}</Button>}
      <Button key="submit" submit kind="primary" busy={create.busy}>{t(link ? 'action.done' : 'tokens.create')}</Button>
    </>
  );
  return (
    <Dialog title={t('tokens.link')} onClose={onClose} onSubmit={link ? onClose : create.run} footer={footer}>
      {link ? (
        <>
          <p role="status">{t('tokens.once')}</p>
          <div class="secret"><code>{link.url}</code><CopyButton text={link.url} what={t('tokens.link')} /></div>
          <p class="hint">{t('tokens.expires')} <RelativeTime at={link.expiresAt} /></p>
        </>
      ) : (
        <>
          <p>{t('tokens.lifetime')}</p>
          <Checkbox label={t('tokens.readOnly')} hint={t('tokens.readOnly.hint')} checked={readOnly} onChange={setReadOnly} />
          <ErrorNotice error={create.error} />
        </>
      )}
    </Dialog>
  );
}

interface TokenTableProps<T> {
  label: string;
  query: QueryResult<Page<T>>;
  /** The first columns, which say whose each token is. */
  columns: Column<T>[];
  /** What the confirmation calls a token, and what it says will happen. */
  nameOf: (token: T) => string;
  warning: string;
  revoke: (id: string) => Promise<unknown>;
}

export function TokenTable<T extends Token | ConsoleToken>({ label, query, columns, nameOf, warning, revoke }: TokenTableProps<T>) {
  const { canManage } = useSession();
  const [revoking, setRevoking] = useState<T>();
  const revokeButton = (token: T) => <Button small label={`${t('tokens.revoke')} ${token.id}`} onClick={() => setRevoking(token)}>{t('tokens.revoke')}</Button>;
  return (
    <>
      <Paged query={query} filtered={false} empty={<Empty icon="lock" title={t('tokens.empty')} />}>
        {(tokens) => (
          <Table<T>
            label={label}
            rows={tokens}
            rowKey={({ id }) => id}
            columns={[
              ...columns,
              { name: t('tokens.access'), cell: ({ scopes }) => t(scopes.includes('manage') ? 'tokens.manage' : 'tokens.readOnly') },
              { name: t('tokens.lastUsed'), cell: ({ lastUsedAt }) => (lastUsedAt ? <RelativeTime at={lastUsedAt} /> : <span class="muted">{t('tokens.never')}</span>) },
              { name: t('tokens.expires'), cell: ({ expiresAt }) => <RelativeTime at={expiresAt} /> },
              canManage && { name: t('tokens.actions'), head: <span class="visually-hidden">{t('tokens.actions')}</span>, kind: 'status', cell: revokeButton },
            ]}
          />
        )}
      </Paged>
      {revoking && (
        <Confirm danger title={t('tokens.revoke.title', { name: nameOf(revoking) })} confirm={t('tokens.revoke')} act={() => revoke(revoking.id).then(refreshAll)} onClose={() => setRevoking(undefined)}>
          <p>{warning}</p>
        </Confirm>
      )}
    </>
  );
}

export function Tokens({ tenant }: { tenant: string }) {
  const { canManage } = useSession();
  const [creating, setCreating] = useState(false);
  const load = (page: PageRequest, signal: AbortSignal) => body(api.GET('/tenants/{tenant}/tokens', { params: { path: { tenant }, query: page }, signal }));
  const query = usePage(tenant, load, { pollMs: seldom, limit: 10 });
  return (
    <Card flush title={t('tokens.title')} description={t('tokens.description')} actions={canManage && <Button small icon="plus" onClick={() => setCreating(true)}>{t('tokens.create')}</Button>}>
      <TokenTable
        label={t('tokens.title')}
        query={query}
        columns={[{ name: 'Token', kind: 'main', cell: ({ id, name }) => <>{name}<div class="muted small mono">{id}</div></> }]}
        nameOf={({ id, name }) => name ?? id}
        warning={t('tokens.revoke.text')}
        revoke={(id) => api.DELETE('/tenants/{tenant}/tokens/{id}', { params: { path: { tenant, id } } })}
      />
      {creating && <LinkDialog tenant={tenant} onClose={() => setCreating(false)} />}
    </Card>
  );
}
