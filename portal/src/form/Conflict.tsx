import type { Endpoint } from '../api/types';
import { t } from '../i18n';
import { Notice } from '../ui/Notice';
import { draftOf, type Draft } from './draft';
import type { Conflict } from './saving';

function labelOf(key: keyof Draft): string | undefined {
  switch (key) {
    case 'url':
    case 'tls':
      return key.toUpperCase();
    case 'oauth2':
      return 'OAuth 2.0';
    case 'events':
      return t('nav.events');
    case 'transform':
      return t('transform.format');
    case 'batch':
    case 'locked':
    case 'login':
      return t(`${key}.title`);
    case 'name': case 'filter': case 'headers': case 'ordered': case 'rateLimit': case 'timeout': case 'retry': case 'autoDisable': case 'maxConcurrency': case 'externalId':
      return t(`form.${key}`);
    default:
      return undefined;
  }
}

/** Says why a save has stopped, and what is stored now of each setting that has changed. */
export function ConflictNotice({ conflict: { own, changed }, endpoint }: { conflict: Conflict; endpoint: Endpoint }) {
  const stored = { ...draftOf(endpoint), events: endpoint.events.join(', '), headers: endpoint.headerNames.join(', '), oauth2: null, tls: null, login: null };
  const named = changed.filter(labelOf);
  return (
    <Notice tone="warning" role="alert" title={t(own ? 'conflict.own.title' : 'conflict.title')}>
      <p>{t(own ? 'conflict.own.text' : 'conflict.text')}</p>
      {named.length === 0 && <p>{t('conflict.hidden')}</p>}
      {named.map((key) => {
        const value = stored[key];
        return <p key={key} class="changed"><b>{labelOf(key)}</b> {typeof value === 'string' && <code>{value || '–'}</code>}</p>;
      })}
    </Notice>
  );
}
