import { useState } from 'preact/hooks';
import { noteEndpoints } from '../api/endpointNames';
import { getTagged, type Tagged } from '../api/tagged';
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
import { ConflictNotice } from './Conflict';
import { draftOf } from './draft';
import { EndpointForm } from './EndpointForm';
import { Creation, Edit, type Conflict } from './saving';

export function NewEndpointScreen() {
  const { team } = useSession();
  const tenant = useRoute().query.get('tenant') ?? '';
  const [initial] = useState(() => draftOf(undefined, team ? tenant : ''));
  const [draft, setDraft] = useState(initial);
  const [creation] = useState(() => new Creation());
  const save = async () => {
    navigate(endpointHref(await creation.save(draft), 'signing'), { replace: true });
    toast(t('endpoint.created'));
  };
  return (
    <Screen narrow title={t('endpoint.add')} parent={{ href: '#/endpoints', label: t('nav.endpoints') }}>
      <EndpointForm {...{ initial, draft, setDraft, save }} cancelHref="#/endpoints" />
    </Screen>
  );
}

function Editor({ loaded }: { loaded: Tagged }) {
  const [edit] = useState(() => new Edit(loaded));
  const { endpoint } = edit.base;
  const [draft, setDraft] = useState(() => draftOf(endpoint));
  const [conflict, setConflict] = useState<Conflict>();
  const save = async () => {
    setConflict(undefined);
    const found = await edit.save(draft, setDraft);
    setConflict(found);
    if (found) return;
    navigate(endpointHref(endpoint.id), { replace: true });
    toast(t('endpoint.saved'));
  };
  return (
    <EndpointForm {...{ draft, setDraft, endpoint, save }} initial={draftOf(endpoint)} cancelHref={endpointHref(endpoint.id)}>
      {conflict && <ConflictNotice conflict={conflict} endpoint={endpoint} />}
    </EndpointForm>
  );
}

export function EditEndpointScreen({ id }: { id: string }) {
  const query = useQuery(id, async (signal) => {
    const loaded = await getTagged(id, signal);
    noteEndpoints([loaded.endpoint]);
    return loaded;
  });
  return (
    <Screen narrow title={t('endpoint.edit')} parent={{ href: endpointHref(id), label: query.data?.endpoint.name ?? t('column.endpoint') }}>
      <Loaded framed query={query}>{(loaded) => (isEditable(loaded.endpoint) ? <Editor loaded={loaded} /> : <ManagedNotice />)}</Loaded>
    </Screen>
  );
}
