import type { ComponentChildren } from 'preact';
import { useEffect } from 'preact/hooks';
import { describe } from '../api/error';
import { t } from '../i18n';
import { Button, LinkButton } from '../ui/Button';
import { Card } from '../ui/Card';
import { Empty, Loading } from '../ui/states';
import type { Config } from './config';
import { embedded, tellParent } from './embed';
import { returnPath, useRoute } from './router';
import { isConsoleOnly } from './screens';
import { SignInButton } from './SignIn';
import { signOut } from './signOut';

// The screens for when there is no session to show.

export function Alone({ config, children }: { config: Config; children: ComponentChildren }) {
  useEffect(() => {
    document.title = config.name || 'Webhooks';
  }, [config]);
  return (
    <main class="alone">
      <h1 class="brand">{config.logo && <img src={config.logo} alt="" />}{config.name || 'Webhooks'}</h1>
      <Card flush>{children}</Card>
    </main>
  );
}

const endings = {
  missing: { icon: 'lock', title: 'session.missing', text: 'session.missing.text', message: 'entrega:expired' },
  expired: { icon: 'clock', title: 'session.ended', text: 'session.ended.text', message: 'entrega:expired' },
  left: { icon: 'lock', title: 'session.ended', text: 'session.left.text', message: 'entrega:expired' },
  // A host answers entrega:expired with a new link, which would undo the sign-out.
  signedOut: { icon: 'signOut', title: 'session.signedOut', text: 'session.signedOut.text', message: 'entrega:signed-out' },
} as const;

/** Returns the product's page that hands out links, with the screen that its link should lead to. */
function signInHref(signInUrl: string): string {
  const address = new URL(signInUrl);
  const path = returnPath();
  if (path) address.searchParams.set('path', path);
  return address.href;
}

interface EndedProps {
  config: Config;
  how: keyof typeof endings;
  returnUrl: string | null;
  /** Whether the session was the team's, for whom the product's sign-in is of no use. */
  team: boolean;
}

export function Ended({ config, how, returnUrl, team }: EndedProps) {
  const { icon, title, text, message } = endings[how];
  useEffect(() => tellParent(config, { type: message }), [config, message]);
  const consoleOnly = isConsoleOnly(useRoute().segments);
  const signIn = !embedded && !team && !consoleOnly && config.signInUrl;
  const consoleSignIn = !embedded && !returnUrl && config.consoleSignIn;
  if (consoleSignIn && !signIn && (team || consoleOnly || how === 'missing')) {
    return (
      <Alone config={config}>
        <div role="alert">
          <Empty icon={icon} title={t(how === 'missing' ? 'signIn.title' : title)} text={t(team || consoleOnly ? 'signIn.text' : 'signIn.either')}><SignInButton /></Empty>
        </div>
      </Alone>
    );
  }
  const explanation = signIn ? 'signIn.text' : returnUrl ? 'session.ended.return' : consoleOnly && how === 'missing' ? 'signIn.console' : text;
  return (
    <Alone config={config}>
      <div role="alert">
        <Empty icon={icon} title={t(signIn && how === 'missing' ? 'signIn.title' : title)} text={t(explanation)}>
          {signIn && <LinkButton kind="primary" href={signInHref(signIn)}>{t('signIn.action')}</LinkButton>}
          {returnUrl && (
            <LinkButton kind={signIn ? 'quiet' : 'primary'} href={returnUrl} target="_top">{config.name ? t('shell.backTo', { name: config.name }) : t('shell.back')}</LinkButton>
          )}
          {consoleSignIn && <SignInButton quiet />}
        </Empty>
      </div>
    </Alone>
  );
}

export function SigningOut({ config, error }: { config: Config; error: Error | undefined }) {
  return (
    <Alone config={config}>
      {error ? (
        <div role="alert">
          <Empty icon="alert" title={t('session.notSignedOut')} text={describe(error)}>
            <Button icon="resend" onClick={signOut}>{t('action.retry')}</Button>
          </Empty>
        </div>
      ) : (
        <Loading />
      )}
    </Alone>
  );
}
