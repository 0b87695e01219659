import { useState } from 'preact/hooks';
import { ActivityList } from '../activity/ActivityList';
import { api } from '../api/client';
import { noteDeleted } from '../api/endpointNames';
import { byId, changeEndpoint, getEndpoint } from '../api/endpoints';
import type { Endpoint } from '../api/types';
import { useAction } from '../api/useAction';
import { often, refreshAll, useQuery } from '../api/useQuery';
import { endpointHref } from '../app/links';
import { navigate } from '../app/router';
import { useSession } from '../app/session';
import { DeliveryList } from '../history/DeliveryList';
import { t } from '../i18n';
import { MissedNotice } from '../recovery/missed';
import { ReactivateDialog } from '../recovery/ReactivateDialog';
import { RecoverDialog, ResendMissedDialog } from '../recovery/RecoverDialog';
import { SigningTab } from '../signing/SigningTab';
import { Button, LinkButton } from '../ui/Button';
import { Confirm } from '../ui/Dialog';
import { Notice } from '../ui/Notice';
import { Screen } from '../ui/Screen';
import { LoadedScreen } from '../ui/states';
import { Tabs } from '../ui/Tabs';
import { toast, toastError } from '../ui/Toasts';
import { Diagnosis } from './Diagnosis';
import { EndpointOverview } from './EndpointOverview';
import { HealthBadge, isEditable } from './health';
import { TestDialog } from './TestDialog';
import { isUnverified, VerifyDialog } from './VerifyDialog';

type DialogName = 'test' | 'verify' | 'reactivate' | 'recover' | 'missed' | 'disable' | 'delete';

const tabs = ['overview', 'deliveries', 'signing', 'activity'] as const;

const parent = () => ({ href: '#/endpoints', label: t('nav.endpoints') });

function Actions({ endpoint, open }: { endpoint: Endpoint; open: (dialog: DialogName) => void }) {
  const { id, paused, active } = endpoint;
  const pause = useAction(async () => {
    await changeEndpoint(id, { paused: !paused });
    toast(t(paused ? 'endpoint.resumed' : 'endpoint.paused'));
  }, toastError);
  return (
    <>
      {!isUnverified(endpoint) && <Button icon="send" onClick={() => open('test')}>{t('test.open')}</Button>}
      {isEditable(endpoint) ? (
        <>
          {active && <Button icon={paused ? 'play' : 'pause'} busy={pause.busy} onClick={pause.run}>{t(paused ? 'action.resume' : 'action.pause')}</Button>}
          <LinkButton icon="edit" href={endpointHref(id, 'edit')}>{t('action.edit')}</LinkButton>
          <Button icon="trash" label={t('endpoint.delete')} onClick={() => open('delete')} />
        </>
      ) : (
        active && <Button icon="pause" onClick={() => open('disable')}>{t('endpoint.disable')}</Button>
      )}
    </>
  );
}

function Dialogs({ name, endpoint, onClose }: { name: DialogName; endpoint: Endpoint; onClose: () => void }) {
  const remove = async () => {
    await api.DELETE('/webhook-endpoints/{id}', { params: byId(endpoint.id) });
    noteDeleted(endpoint.id);
    navigate('#/endpoints', { replace: true });
    toast(t('endpoint.deleted'));
  };
  switch (name) {
    case 'test':
      return <TestDialog endpoint={endpoint} onClose={onClose} />;
    case 'verify':
      return <VerifyDialog endpoint={endpoint} onClose={onClose} />;
    case 'reactivate':
      return <ReactivateDialog endpoint={endpoint} onClose={onClose} />;
    case 'recover':
      return <RecoverDialog endpoint={endpoint} onClose={onClose} />;
    case 'missed':
      return <ResendMissedDialog endpoint={endpoint} onClose={onClose} />;
    case 'disable':
      return (
        <Confirm danger title={t('endpoint.disable.title', { name: endpoint.name })} confirm={t('endpoint.disable')} act={() => changeEndpoint(endpoint.id, { active: false })} onClose={onClose}>
          <p>{t('endpoint.disable.text')}</p>
        </Confirm>
      );
    case 'delete':
      return (
        <Confirm danger title={t('endpoint.delete.title', { name: endpoint.name })} confirm={t('action.delete')} act={remove} onClose={onClose}>
          <p>{t('endpoint.delete.text')}</p>
        </Confirm>
      );
  }
}

export function ManagedNotice() {
  const { team } = useSession();
  return <Notice tone="neutral" icon="lock" title={t('endpoint.managed')}>{t(team ? 'endpoint.managed.team' : 'endpoint.managed.tenant')}</Notice>;
}

function Details({ endpoint, tab }: { endpoint: Endpoint; tab: (typeof tabs)[number] }) {
  const { canManage } = useSession();
  const [dialog, setDialog] = useState<DialogName>();
  const { id, active } = endpoint;
  const close = () => {
    setDialog(undefined);
    // Copies that have failed while the dialog was open are missed again.
    if (dialog === 'reactivate' || dialog === 'recover' || dialog === 'missed') refreshAll();
  };
  const recover = canManage && active && <Button icon="resend" onClick={() => setDialog('recover')}>{t('recover.open')}</Button>;
  const remedy = active
    ? isUnverified(endpoint) && <Button kind="primary" onClick={() => setDialog('verify')}>{t('challenge.open')}</Button>
    : <Button kind="primary" onClick={() => setDialog('reactivate')}>{t('reactivate.open')}</Button>;
  return (
    <Screen
      parent={parent()}
      title={endpoint.name}
      badges={<HealthBadge endpoint={endpoint} />}
      description={<code>{endpoint.url}</code>}
      actions={canManage && <Actions endpoint={endpoint} open={setDialog} />}
    >
      <Diagnosis endpoint={endpoint} actions={canManage && remedy} />
      <MissedNotice endpoint={endpoint} onResend={() => setDialog('missed')} />
      {endpoint.warnings.map((warning) => <Notice key={warning} tone="warning">{warning}</Notice>)}
      {!isEditable(endpoint) && <ManagedNotice />}
      <Tabs label={t('column.endpoint')} tabs={tabs.map((name) => ({ href: endpointHref(id, name === 'overview' ? undefined : name), label: t(`nav.${name}`), current: name === tab }))} />
      {tab === 'overview' && <EndpointOverview endpoint={endpoint} />}
      {tab === 'deliveries' && <DeliveryList endpointId={id} actions={recover} />}
      {tab === 'signing' && <SigningTab endpoint={endpoint} />}
      {tab === 'activity' && <ActivityList endpointId={id} />}
      {dialog && <Dialogs name={dialog} endpoint={endpoint} onClose={close} />}
    </Screen>
  );
}

export function EndpointScreen({ id, tab }: { id: string; tab: string | undefined }) {
  const query = useQuery(id, (signal) => getEndpoint(id, signal), often);
  return (
    <LoadedScreen title={t('column.endpoint')} parent={parent()} query={query}>
      {(endpoint) => <Details endpoint={endpoint} tab={tabs.find((name) => name === tab) ?? 'overview'} />}
    </LoadedScreen>
  );
}
