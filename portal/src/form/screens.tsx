import { useRef, useState } from 'preact/hooks';
import { api, data, newIdempotencyKey } from '../api/client';
import { changeEndpoint, getEndpoint } from '../api/endpoints';
import type { Endpoint } from '../api/types';
import { useQuery } from '../api/useQuery';
import { endpointHref } from '../app/links';
import { navigate, useRoute } from '../app/router';
import { useSession } from '../app/session';
import { ManagedNotice } from '../endpoints/EndpointScreen';
import { isEditable } from '../endpoints/health';
import { t } from '../i18n';
import { Screen } from '../ui/Screen';
import { Loaded } from '../ui/states';
import { toast } from '../ui/Toasts';
import { changeOf, draftOf, newEndpointOf, type Draft } from './draft';
import { EndpointForm } from './EndpointForm';

export function NewEndpointScreen() {
  const { team } = useSession();
  const tenant = useRoute().query.get('tenant') ?? '';
  // Saving the same thing again after a lost reply must not make a second endpoint.
  const last = useRef({ content: '', key: '' });
  const create = async (draft: Draft) => {
    const body = newEndpointOf(draft);
    const content = JSON.stringify(body);
    if (content !== last.current.content) last.current = { content, key: newIdempotencyKey() };
    const { id } = await data(api.POST('/webhook-endpoints', { body, headers: { 'Idempotency-Key': last.current.key } }));
    navigate(endpointHref(id, 'signing'), { replace: true });
    toast(t('endpoint.created'));
  };
  return (
    <Screen narrow title={t('endpoint.add')} parent={{ href: '#/endpoints', label: t('nav.endpoints') }}>
      <EndpointForm initial={draftOf(undefined, team ? tenant : '')} cancelHref="#/endpoints" save={create} />
    </Screen>
  );
}

function Editor(props: { endpoint: Endpoint }) {
  // Changes are measured from what the form began with, so that they do not undo someone else's.
  const [endpoint] = useState(props.endpoint);
  const save = async (draft: Draft) => {
    const change = changeOf(draft, endpoint);
    if (Object.keys(change).length) await changeEndpoint(endpoint.id, change);
    navigate(endpointHref(endpoint.id), { replace: true });
    toast(t('endpoint.saved'));
  };
  return <EndpointForm initial={draftOf(endpoint)} endpoint={endpoint} cancelHref={endpointHref(endpoint.id)} save={save} />;
}

export function EditEndpointScreen({ id }: { id: string }) {
  const query = useQuery(id, (signal) => getEndpoint(id, signal));
  return (
    <Screen narrow title={t('endpoint.edit')} parent={{ href: endpointHref(id), label: query.data?.name ?? t('column.endpoint') }}>
      <Loaded framed query={query}>{(endpoint) => (isEditable(endpoint) ? <Editor endpoint={endpoint} /> : <ManagedNotice />)}</Loaded>
    </Screen>
  );
}
