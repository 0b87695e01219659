import { useEffect, useLayoutEffect, useMemo, useState } from 'preact/hooks';
import { api, bearing, data } from '../api/client';
import { now } from '../api/clock';
import type { Me } from '../api/types';
import { seldom, useQuery } from '../api/useQuery';
import { language } from '../i18n';
import { day } from '../i18n/format';
import { Loaded } from '../ui/states';
import { useDebounced } from '../ui/useDebounced';
import { applyBrand, loadBrand, noBrand, type Brand } from './brand';
import type { Config } from './config';
import { acceptToken, access, expireToken } from './credential';
import { tellParent } from './embed';
import { Alone, Ended, SigningOut } from './NoSession';
import { progress } from './providerSignIn';
import { bindAccount } from './router';
import { SessionContext } from './session';
import { Shell } from './Shell';
import { SigningIn } from './SignIn';
import { useStore } from './store';

/** How long a new link is checked before the page says so, and how soon a failed check is repeated. */
const checkMs = 1000;

function SignedIn({ config, token, unchecked, onChecked }: { config: Config; token: string; unchecked: boolean; onChecked: (me: Me, brand: Brand | null) => void }) {
  const [me, setMe] = useState<Me>();
  const load = async (signal: AbortSignal) => {
    const caller = await data(api.GET('/me', { signal, headers: bearing(token) }));
    const brand = await loadBrand(caller.account, token, signal);
    if (access.value.token !== token || !bindAccount(caller.account, token)) return undefined;
    setMe(caller);
    onChecked(caller, brand);
    acceptToken(token, caller.returnUrl);
    return caller;
  };
  const query = useQuery(token, load, unchecked ? checkMs : 2 * seldom);

  const expiresAt = query.data?.expiresAt;
  useEffect(() => {
    if (expiresAt === undefined) return;
    tellParent(config, { type: 'entrega:ready', expiresAt });
    // A timer cannot be set far ahead. A later end is noticed as a 401.
    const left = expiresAt === null ? Infinity : Date.parse(expiresAt) - now();
    const timer = left < 20 * day ? setTimeout(() => expireToken(token), left) : undefined;
    return () => clearTimeout(timer);
  }, [config, token, expiresAt]);

  // A new link may be another customer's, so the screen is out of sight until it is checked. The screen stays
  // mounted for a renewal, with what was typed into it. At first it is only transparent, which keeps the focus.
  const slow = useDebounced(unchecked, checkMs) && unchecked;
  return (
    <>
      {(!me || slow) && <Alone config={config}><Loaded query={query}>{() => null}</Loaded></Alone>}
      {me && (
        <div class={unchecked ? 'unchecked' : undefined} hidden={slow}>
          <SessionContext.Provider value={{ config, me, team: me.tenant === null, canManage: me.scopes.includes('manage') }}>
            <Shell />
          </SessionContext.Provider>
        </div>
      )}
    </>
  );
}

export function App({ config: installed }: { config: Config }) {
  useStore(language);
  const current = useStore(access);
  const [team, setTeam] = useState(false);
  // Until a link is checked, it may be that of another product than the installation's, so no brand is shown.
  const [own, setOwn] = useState<Brand | null>();
  const brand = own === undefined && (current.state === 'unchecked' || current.state === 'open') ? noBrand : own;
  const config = useMemo(() => (brand ? { ...installed, ...brand } : installed), [installed, brand]);
  useLayoutEffect(() => applyBrand(config), [config]);
  const onChecked = (me: Me, checked: Brand | null) => {
    setTeam(me.tenant === null);
    setOwn(checked);
  };
  const signingIn = useStore(progress);
  if (signingIn.step !== 'none' && !current.token) return <Alone config={config}><SigningIn progress={signingIn} /></Alone>;
  switch (current.state) {
    case 'unchecked':
    case 'open':
      return <SignedIn config={config} token={current.token} unchecked={current.state === 'unchecked'} onChecked={onChecked} />;
    case 'signingOut':
      return <SigningOut config={config} error={current.error} />;
    case 'away':
      return null;
    default:
      return <Ended config={config} how={current.state} returnUrl={current.returnUrl} team={team} />;
  }
}
