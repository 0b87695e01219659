import { useState } from 'preact/hooks';
import { api, body, data } from '../api/client';
import type { Token } from '../api/types';
import { useAction } from '../api/useAction';
import { usePage, type PageRequest } from '../api/usePage';
import { refreshAll, seldom } from '../api/useQuery';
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
import { Table } from '../ui/Table';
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

export function Tokens({ tenant }: { tenant: string }) {
  const { canManage } = useSession();
  const [creating, setCreating] = useState(false);
  const [revoking, setRevoking] = useState<Token>();
  const load = (page: PageRequest, signal: AbortSignal) => body(api.GET('/tenants/{tenant}/tokens', { params: { path: { tenant }, query: page }, signal }));
  const query = usePage(tenant, load, { pollMs: seldom, limit: 10 });
  const revoke = async (id: string) => {
    await api.DELETE('/tenants/{tenant}/tokens/{id}', { params: { path: { tenant, id } } });
    refreshAll();
  };
  const revokeButton = (token: Token) => <Button small label={`${t('tokens.revoke')} ${token.id}`} onClick={() => setRevoking(token)}>{t('tokens.revoke')}</Button>;
  return (
    <Card flush title={t('tokens.title')} description={t('tokens.description')} actions={canManage && <Button small icon="plus" onClick={() => setCreating(true)}>{t('tokens.create')}</Button>}>
      <Paged query={query} filtered={false} empty={<Empty icon="lock" title={t('tokens.empty')} />}>
        {(tokens) => (
          <Table
            label={t('tokens.title')}
            rows={tokens}
            rowKey={({ id }) => id}
            columns={[
              { name: 'Token', kind: 'main', cell: ({ id, name }) => <>{name}<div class="muted small mono">{id}</div></> },
              { name: t('tokens.access'), cell: ({ scopes }) => t(scopes.includes('manage') ? 'tokens.manage' : 'tokens.readOnly') },
              { name: t('tokens.lastUsed'), cell: ({ lastUsedAt }) => (lastUsedAt ? <RelativeTime at={lastUsedAt} /> : <span class="muted">{t('tokens.never')}</span>) },
              { name: t('tokens.expires'), cell: ({ expiresAt }) => <RelativeTime at={expiresAt} /> },
              canManage && { name: t('tokens.actions'), head: <span class="visually-hidden">{t('tokens.actions')}</span>, kind: 'status', cell: revokeButton },
            ]}
          />
        )}
      </Paged>
      {creating && <LinkDialog tenant={tenant} onClose={() => setCreating(false)} />}
      {revoking && (
        <Confirm danger title={t('tokens.revoke.title', { name: revoking.name ?? revoking.id })} confirm={t('tokens.revoke')} act={() => revoke(revoking.id)} onClose={() => setRevoking(undefined)}>
          <p>{t('tokens.revoke.text')}</p>
        </Confirm>
      )}
    </Card>
  );
}
