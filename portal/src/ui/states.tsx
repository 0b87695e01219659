import type { ComponentChildren } from 'preact';
import { describe, hasStatus } from '../api/error';
import type { QueryResult } from '../api/useQuery';
import { t } from '../i18n';
import { Button } from './Button';
import { Card } from './Card';
import { Icon, type IconName } from './Icon';
import { Screen } from './Screen';

export function Loading() {
  return (
    <div class="skeleton" role="status" aria-label={t('state.loading')}>
      <span /><span /><span /><span />
    </div>
  );
}

export function Empty({ icon, title, text, children }: { icon: IconName; title: string; text?: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <span class="empty-icon"><Icon name={icon} /></span>
      <strong>{title}</strong>
      {text && <p class="muted">{text}</p>}
      {children}
    </div>
  );
}

function Failure({ error, retry }: { error: Error; retry: () => void }) {
  if (hasStatus(error, 404)) return <Empty icon="search" title={t('state.notFound')} text={t('state.notFound.text')} />;
  return (
    <div role="alert">
      <Empty icon="alert" title={t('state.failed')} text={describe(error)}>
        <Button icon="resend" onClick={retry}>{t('action.retry')}</Button>
      </Empty>
    </div>
  );
}

interface LoadedProps<T> {
  query: QueryResult<T>;
  /** Puts the loading and error states in a card, for content that brings its own. */
  framed?: boolean;
  children: (data: T) => ComponentChildren;
}

/** Shows a query's result, or that it is loading, or why it failed. What was loaded stays when a refresh fails. */
export function Loaded<T>({ query: { data, error, reload }, framed, children }: LoadedProps<T>) {
  if (data === undefined) {
    const state = error ? <Failure error={error} retry={reload} /> : <Loading />;
    return framed ? <Card flush>{state}</Card> : state;
  }
  return (
    <>
      {error && <p class="stale" role="status"><Icon name="alert" />{t('state.stale')}</p>}
      {children(data)}
    </>
  );
}

/** Loaded, for a whole screen whose title comes with its data. */
export function LoadedScreen<T>({ title, parent, ...loaded }: LoadedProps<T> & { title: string; parent: { href: string; label: string } }) {
  return loaded.query.data === undefined ? <Screen title={title} parent={parent}><Loaded framed {...loaded} /></Screen> : <Loaded {...loaded} />;
}
