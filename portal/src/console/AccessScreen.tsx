import { api, body } from '../api/client';
import type { ConsoleToken } from '../api/types';
import { usePage, type PageRequest } from '../api/usePage';
import { seldom } from '../api/useQuery';
import { t } from '../i18n';
import { Badge } from '../ui/Badge';
import { Card } from '../ui/Card';
import { Screen } from '../ui/Screen';
import { TokenTable } from './Tokens';

function holder({ id, user, displayName, current }: ConsoleToken) {
  return (
    <div class="token-holder">
      <div class="row">{displayName ?? user}{current && <Badge tone="info">{t('access.current')}</Badge>}</div>
      {displayName && displayName !== user && <div class="muted small">{user}</div>}
      <div class="muted small mono truncate" title={id}>{id}</div>
    </div>
  );
}

export function AccessScreen() {
  const load = (page: PageRequest, signal: AbortSignal) => body(api.GET('/console-tokens', { params: { query: page }, signal }));
  const query = usePage('console tokens', load, { pollMs: seldom });
  return (
    <Screen title={t('access.title')} description={t('access.description')}>
      <Card flush>
        <TokenTable
          label={t('access.tokens')}
          query={query}
          columns={[
            { name: t('access.user'), kind: 'main', cell: holder },
            { name: t('access.origin'), cell: ({ origin }) => (origin === 'sign-in' ? t('access.signIn') : 'kubectl') },
          ]}
          nameOf={({ user, displayName }) => t('access.tokenOf', { user: displayName ?? user })}
          warning={t('access.revoke.text')}
          revoke={(id) => api.DELETE('/console-tokens/{id}', { params: { path: { id } } })}
        />
      </Card>
    </Screen>
  );
}
