import { api, data } from '../api/client';
import type { Source } from '../api/types';
import { seldom, useQuery } from '../api/useQuery';
import { href } from '../app/router';
import { t } from '../i18n';
import { formatNumber } from '../i18n/format';
import { Badge } from '../ui/Badge';
import { Card } from '../ui/Card';
import { ErrorNotice } from '../ui/Notice';
import { Table, type Column } from '../ui/Table';
import { RelativeTime } from '../ui/Time';

function State({ source: { ready, paused } }: { source: Source }) {
  if (!ready) return <Badge dot tone="bad">{t('health.not_ready')}</Badge>;
  return paused ? <Badge dot>{t('health.paused')}</Badge> : <Badge dot tone="good">{t('sources.reading')}</Badge>;
}

/** The namespace's outboxes and brokers, or nothing if it has none. */
export function Sources() {
  const { data: sources, error } = useQuery('sources', (signal) => data(api.GET('/sources', { params: { query: { limit: 1000 } }, signal })), seldom);
  if (!sources?.length) return <ErrorNotice error={error} />;
  const columns: Column<Source>[] = [
    {
      name: t('form.name'),
      kind: 'main',
      cell: ({ name, kind, host, ready, message }) => (
        <>
          <strong>{name}</strong> <span class="muted small mono">{kind} {host}</span>
          {!ready && message && <p class="small">{message}</p>}
        </>
      ),
    },
    { name: t('sources.state'), kind: 'status', cell: (source) => <State source={source} /> },
    { name: t('sources.backlog'), kind: 'number', cell: ({ backlog }) => (backlog === null ? t('sources.backlogUnknown') : formatNumber(backlog)) },
    {
      name: t('sources.rejected'),
      kind: 'number',
      cell: ({ rejected }) => (rejected > 0 ? <a href={href('/events', { field: 'entrega.source.rejected' })}>{formatNumber(rejected)}</a> : '0'),
    },
    { name: t('sources.lastEvent'), kind: 'time', cell: ({ lastEventAt }) => (lastEventAt ? <RelativeTime at={lastEventAt} /> : '–') },
  ];
  return (
    <Card flush title={t('sources.title')} description={t('sources.text')}>
      <Table label={t('sources.title')} rows={sources} columns={columns} rowKey={({ name }) => name} />
    </Card>
  );
}
