import { useState } from 'preact/hooks';
import { api, body } from '../api/client';
import { listDeliveries } from '../api/deliveries';
import type { Routing as Route } from '../api/types';
import { often, seldom, useQuery } from '../api/useQuery';
import { href } from '../app/router';
import { EndpointLink } from '../endpoints/links';
import { t, translateCode } from '../i18n';
import { Button, LinkButton } from '../ui/Button';
import { Card } from '../ui/Card';
import { Empty, Loaded } from '../ui/states';
import { Table } from '../ui/Table';
import { DeliveryTable } from './DeliveryTable';

const shownAtOnce = 10;

export function EventDeliveries({ eventId }: { eventId: string }) {
  const [pending, setPending] = useState(true);
  const load = async (signal: AbortSignal) => {
    const page = await listDeliveries({ eventId, limit: 25 }, signal);
    setPending(page.data.some(({ status }) => status === 'pending'));
    return page;
  };
  const query = useQuery(eventId, load, pending ? often : seldom);
  const all = query.data?.hasMore && <LinkButton small href={href('/deliveries', { q: eventId })}>{t('history.seeAll')}</LinkButton>;
  return (
    <Card flush title={t('nav.deliveries')} actions={all}>
      <Loaded query={query}>
        {({ data }) => (data.length ? <DeliveryTable deliveries={data} showEndpoint showTenant={false} /> : <Empty icon="send" title={t('routing.none')} text={t('routing.none.text')} />)}
      </Loaded>
    </Card>
  );
}

function Reason({ route: { reason, matchesNow } }: { route: Route }) {
  return (
    <div>
      {translateCode(`routing.${reason ?? 'unknown'}`) ?? reason}
      {matchesNow && <div class="muted small">{t('routing.matchesNow')}</div>}
    </div>
  );
}

/** The endpoints that an event did not go to, each with the reason. */
export function SkippedEndpoints({ eventId }: { eventId: string }) {
  const [shown, setShown] = useState(shownAtOnce);
  const load = async (signal: AbortSignal) => {
    const page = await body(api.GET('/events/{id}/routing', { params: { path: { id: eventId } }, signal }));
    return page.data.filter(({ deliveryIds }) => deliveryIds.length === 0);
  };
  const query = useQuery(eventId, load);
  if (!query.error && !query.data?.length) return null;
  return (
    <Card flush title={t('routing.skipped')} description={t('routing.skipped.text')}>
      <Loaded query={query}>
        {(routes) => (
          <>
            <Table
              label={t('routing.skipped')}
              rows={routes.slice(0, shown)}
              rowKey={({ endpointId }) => endpointId}
              columns={[
                { name: t('column.endpoint'), kind: 'main', cell: ({ endpointId }) => <EndpointLink id={endpointId} /> },
                { name: t('routing.reason'), cell: (route) => <Reason route={route} /> },
              ]}
            />
            {routes.length > shown && (
              <div class="pager actions"><Button small onClick={() => setShown(shown + 2 * shownAtOnce)}>{t('history.showMore', { count: routes.length - shown })}</Button></div>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}
