import type { ComponentChildren } from 'preact';
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks';
import { t } from '../i18n';
import { Button, LinkButton } from '../ui/Button';
import { Card } from '../ui/Card';
import { Notice } from '../ui/Notice';
import { Screen } from '../ui/Screen';
import { Empty } from '../ui/states';
import { Toasts } from '../ui/Toasts';
import { Header } from './Header';
import { useRoute } from './router';
import { screenAt } from './screens';
import { useSession } from './session';

/** Keeps a fault in one screen from blanking the page. */
function Boundary({ children }: { children: ComponentChildren }) {
  const [fault, reset] = useErrorBoundary(reportError) as [unknown, () => void];
  if (!fault) return children;
  return (
    <Screen title={t('state.failed')}>
      <Card flush><Empty icon="alert" title={t('state.broken')}><Button onClick={reset}>{t('action.retry')}</Button></Empty></Card>
    </Screen>
  );
}

function NoScreen() {
  return (
    <Screen title={t('state.notFound')}>
      <Card flush><Empty icon="search" title={t('state.noScreen')}><LinkButton href="#/">{t('state.home')}</LinkButton></Empty></Card>
    </Screen>
  );
}

export function Shell() {
  const session = useSession();
  const { segments: given } = useRoute();
  const segments = given.length ? given : [session.team ? 'overview' : 'endpoints'];
  const section = segments[0] ?? '';

  // A new screen starts at the top, for the keyboard too. The first takes no focus from a page around the frame.
  const main = useRef<HTMLElement>(null);
  const place = section === 'event-types' ? section : segments.slice(0, segments[2] === 'edit' ? 3 : 2).join('/');
  const lastPlace = useRef(place);
  useEffect(() => {
    if (lastPlace.current === place) return;
    lastPlace.current = place;
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true });
    document.querySelector('header')?.scrollIntoView({ block: 'nearest' });
  }, [place]);

  return (
    <>
      <Header section={section} />
      <main ref={main} class="column stack" tabIndex={-1}>
        {session.me.suspended ? (
          <Notice tone="warning" title={t('shell.suspended')}>{t('shell.suspended.text')}</Notice>
        ) : (
          !session.canManage && <Notice tone="neutral" icon="eye">{t('shell.readOnly')}</Notice>
        )}
        <Boundary key={place}>{screenAt(segments, session) ?? <NoScreen />}</Boundary>
      </main>
      <Toasts />
    </>
  );
}
