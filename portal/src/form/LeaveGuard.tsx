import { useLayoutEffect, useState } from 'preact/hooks';
import { access } from '../app/credential';
import { embedded } from '../app/embed';
import { guardScreen, hrefWith, navigate, readAddress, route } from '../app/router';
import { useSession } from '../app/session';
import { wantsNewTab } from '../app/tabs';
import { t } from '../i18n';
import { Button } from '../ui/Button';
import { Dialog } from '../ui/Dialog';

/** Whether an address is that of another screen. A link with a token is not: it may end the session, which nothing may hold up. */
const leadsAway = (hash: string) => (hash === '' || hash.startsWith('#/')) && hash.slice(1).split('?')[0] !== route.value.path;

/** Asks before the screen is left, for as long as it is rendered. */
export function LeaveGuard() {
  // A click is stopped before it happens. Back cannot be, so the router does not follow it until the user agrees.
  const [asked, setAsked] = useState<{ clicked?: string }>();
  const { config } = useSession();

  useLayoutEffect(() => {
    const listening = new AbortController();
    const options = { capture: true, signal: listening.signal };
    const onClick = (event: MouseEvent) => {
      const clicked = event.target instanceof Element && event.target.closest('a[href^="#/"]')?.getAttribute('href');
      if (!clicked || !leadsAway(clicked) || (wantsNewTab(event) ? !embedded || config.signInUrl : event.button !== 0)) return;
      event.preventDefault();
      event.stopImmediatePropagation();
      setAsked({ clicked });
    };
    for (const type of ['click', 'auxclick'] as const) addEventListener(type, onClick, options);
    const unguard = guardScreen(() => {
      const away = leadsAway(location.hash);
      setAsked(away ? {} : undefined);
      return away;
    });
    // The page reloads itself for another account's link, and that must not be refused.
    addEventListener('beforeunload', (event) => access.value.state === 'open' && event.preventDefault(), options);
    return () => {
      listening.abort();
      unguard();
    };
  }, [config]);

  if (!asked) return null;
  const stay = () => {
    if (leadsAway(location.hash)) navigate(hrefWith({}));
    setAsked(undefined);
  };
  const discard = () => {
    if (asked.clicked) navigate(asked.clicked);
    else readAddress();
  };
  const footer = <><Button onClick={stay}>{t('leave.stay')}</Button><Button kind="danger" onClick={discard}>{t('leave.discard')}</Button></>;
  return <Dialog title={t('leave.title')} onClose={stay} footer={footer}><p>{t('leave.text')}</p></Dialog>;
}
