import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { api, data } from '../api/client';
import { now } from '../api/clock';
import type { Me } from '../api/types';
import { seldom, useQuery } from '../api/useQuery';
import { language, t } from '../i18n';
import { day } from '../i18n/format';
import { LinkButton } from '../ui/Button';
import { Card } from '../ui/Card';
import { Empty, Loaded } from '../ui/states';
import type { Config } from './config';
import { credential, endedToken, rememberReturnUrl, type Credential } from './credential';
import { tellParent } from './embed';
import { SessionContext } from './session';
import { Shell } from './Shell';
import { useStore } from './store';

/** The page when there is no session to show. */
function Alone({ config, children }: { config: Config; children: ComponentChildren }) {
  return (
    <main class="alone">
      <h1 class="brand">{config.logo && <img src={config.logo} alt="" />}{config.name || 'Webhooks'}</h1>
      {children}
    </main>
  );
}

function Ended({ config, returnUrl }: { config: Config; returnUrl: string | null }) {
  useEffect(() => tellParent(config, { type: 'entrega:expired' }), [config]);
  return (
    <Alone config={config}>
      <Card flush>
        <div role="alert">
          <Empty icon="clock" title={t('session.ended')} text={t(returnUrl ? 'session.ended.return' : 'session.ended.text')}>
            {returnUrl && <LinkButton kind="primary" href={returnUrl} target="_top">{config.name ? t('shell.backTo', { name: config.name }) : t('shell.back')}</LinkButton>}
          </Empty>
        </div>
      </Card>
    </Alone>
  );
}

function SignedIn({ config, token }: { config: Config; token: Credential['token'] }) {
  const load = async (signal: AbortSignal) => {
    const me = await data(api.GET('/me', { signal }));
    rememberReturnUrl(token, me.returnUrl);
    return me;
  };
  const query = useQuery(token, load, 2 * seldom);
  // While a renewed token is checked the screen stays, with whatever was typed into it.
  const [last, setLast] = useState<Me>();
  useEffect(() => setLast((me) => query.data ?? me), [query.data]);
  const me = query.data ?? last;

  const expiresAt = query.data?.expiresAt;
  useEffect(() => {
    if (expiresAt === undefined) return;
    tellParent(config, { type: 'entrega:ready', expiresAt });
    // A timer cannot be set far ahead. A later end is noticed as a 401.
    const left = expiresAt === null ? Infinity : Date.parse(expiresAt) - now();
    const timer = left < 20 * day ? setTimeout(() => endedToken.set(token), left) : undefined;
    return () => clearTimeout(timer);
  }, [config, token, expiresAt]);

  if (!me) return <Alone config={config}><Loaded framed query={query}>{() => null}</Loaded></Alone>;
  return (
    <SessionContext.Provider value={{ config, me, team: me.tenant === null, canManage: me.scopes.includes('manage') }}>
      <Shell key={me.tenant} />
    </SessionContext.Provider>
  );
}

export function App({ config }: { config: Config }) {
  useStore(language);
  const current = useStore(credential);
  const ended = useStore(endedToken);
  if (!current) {
    return <Alone config={config}><Card flush><Empty icon="lock" title={t('session.missing')} text={t('session.missing.text')} /></Card></Alone>;
  }
  return current.token === ended ? <Ended config={config} returnUrl={current.returnUrl} /> : <SignedIn config={config} token={current.token} />;
}
