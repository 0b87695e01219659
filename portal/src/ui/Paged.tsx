import type { ComponentChildren } from 'preact';
import type { Page } from '../api/usePage';
import type { QueryResult } from '../api/useQuery';
import { hrefWith, navigate, useRoute } from '../app/router';
import { t } from '../i18n';
import { Button, LinkButton } from './Button';
import { Empty, Loaded } from './states';

/** The API's cursors lead one way only, so this keeps the cursor that came before each. */
const previousCursors = new Map<string, string | null>();

interface Props<T> {
  query: QueryResult<Page<T>>;
  /** Shown when there is nothing at all, as against nothing that the filters let through. */
  empty: ComponentChildren;
  filtered: boolean;
  children: (rows: T[]) => ComponentChildren;
}

export function Paged<T>({ query, empty, filtered, children }: Props<T>) {
  const { path, query: parameters } = useRoute();
  const cursor = parameters.get('cursor');
  const next = query.data?.hasMore ? query.data.nextCursor : null;
  const forward = () => {
    if (next) previousCursors.set(next, cursor);
    navigate(hrefWith({ cursor: next }));
  };

  const nothing = next ? (
    <Empty icon="search" title={t('list.nothingYet')} text={t('list.nothingYet.text')}>
      <Button onClick={forward}>{t('list.keepSearching')}</Button>
    </Empty>
  ) : filtered || cursor ? (
    <Empty icon="search" title={t('list.noMatch')} text={t('list.noMatch.text')}>
      <LinkButton href={`#${path}`}>{t('filter.clear')}</LinkButton>
    </Empty>
  ) : (
    empty
  );
  return (
    <>
      <Loaded query={query}>{({ data }) => (data.length ? children(data) : nothing)}</Loaded>
      {(cursor || next) && (
        <nav class="pager actions" aria-label={t('list.pages')}>
          <Button small icon="previous" disabled={!cursor} onClick={() => navigate(hrefWith({ cursor: previousCursors.get(cursor ?? '') }))}>
            {t(!cursor || previousCursors.has(cursor) ? 'list.previous' : 'list.first')}
          </Button>
          <Button small icon="next" disabled={!next} onClick={forward}>{t('list.next')}</Button>
        </nav>
      )}
    </>
  );
}
