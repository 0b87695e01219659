import { useEffect, useRef } from 'preact/hooks';
import { api, body } from '../api/client';
import { useEventTypes } from '../api/eventTypes';
import type { EventType } from '../api/types';
import { useAction } from '../api/useAction';
import { eventTypeHref } from '../app/links';
import { href } from '../app/router';
import { useSession } from '../app/session';
import { t } from '../i18n';
import { Badge } from '../ui/Badge';
import { Button } from '../ui/Button';
import { Card } from '../ui/Card';
import { FilterBar, TextFilter, useFilters } from '../ui/filters';
import { Icon } from '../ui/Icon';
import { saveFile } from '../ui/saveFile';
import { Screen } from '../ui/Screen';
import { Empty, Loaded } from '../ui/states';
import { toastError } from '../ui/Toasts';
import { EventTypeDetails } from './EventTypeDetails';
import { matching } from './search';

function Browser({ types, field }: { types: EventType[]; field: string | undefined }) {
  const { q } = useFilters('q');
  const found = matching(types, q);
  const current = field === undefined ? found[0] : types.find((type) => type.field === field);

  const root = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const link = root.current?.querySelector<HTMLElement>('nav [aria-current]');
    const list = link?.closest('nav');
    if (!link || !list) return;
    // A narrow screen has just swapped the list for the type, and the link that had the focus with it.
    if (!link.offsetParent && document.hasFocus()) root.current?.querySelector('h2')?.focus();
    const top = link.getBoundingClientRect().top - list.getBoundingClientRect().top;
    if (top < 0 || top + link.offsetHeight > list.clientHeight) list.scrollTop += top - list.clientHeight / 2;
  }, [field]);

  return (
    <div ref={root} class={field === undefined ? 'split catalogue' : 'split catalogue chosen'}>
      <div class="catalogue-list">
        <Card flush>
          <FilterBar><TextFilter search name="q" label={t('catalogue.search')} /></FilterBar>
          <nav class="nav-list" aria-label={t('catalogue.types')}>
            {found.map((type) => (
              <a key={type.field} href={eventTypeHref(type.field, { q })} aria-current={type === current ? 'true' : undefined}>
                <span class="row">
                  <span class="mono">{type.field}</span>
                  {type.problem && <Badge tone="bad">{t('catalogue.notReady')}</Badge>}
                  {type.deprecated && <Badge tone="warning">{t('catalogue.deprecated')}</Badge>}
                </span>
                <span class="muted small truncate">{type.description}</span>
              </a>
            ))}
          </nav>
          <p class="catalogue-count muted small" role="status">{t('catalogue.count', { count: found.length })}</p>
        </Card>
      </div>
      <div class="catalogue-details stack">
        <div class="parent narrow-only"><a href={href('/event-types', { q })}><Icon name="previous" />{t('catalogue.types')}</a></div>
        {current ? (
          <EventTypeDetails key={current.field} type={current} />
        ) : (
          <Card flush><Empty icon="search" title={field === undefined ? t('catalogue.noMatch') : t('catalogue.unknown', { field })} /></Card>
        )}
      </div>
    </div>
  );
}

export function CatalogueScreen({ field }: { field: string | undefined }) {
  const { team } = useSession();
  const query = useEventTypes();
  const download = useAction(async () => {
    saveFile('webhooks.openapi.json', await body(api.GET('/event-types/openapi.json', { parseAs: 'text' })), 'application/json');
  }, toastError);
  return (
    <Screen
      title={t('nav.catalogue')}
      description={t(team ? 'catalogue.description.team' : 'catalogue.description')}
      actions={Boolean(query.data?.length) && <Button icon="download" busy={download.busy} onClick={download.run}>{t('catalogue.download')}</Button>}
    >
      <Loaded framed query={query}>
        {(types) =>
          types.length ? (
            <Browser types={types} field={field} />
          ) : (
            <Card flush><Empty icon="book" title={t('catalogue.empty')} text={t(team ? 'catalogue.empty.team' : 'catalogue.empty.text')} /></Card>
          )
        }
      </Loaded>
    </Screen>
  );
}
