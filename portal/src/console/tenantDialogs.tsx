import { useState } from 'preact/hooks';
import { api, data } from '../api/client';
import { describe } from '../api/error';
import type { Tenant } from '../api/types';
import { useAction } from '../api/useAction';
import { refreshAll } from '../api/useQuery';
import { t } from '../i18n';
import { Button } from '../ui/Button';
import { Confirm, Dialog } from '../ui/Dialog';
import { TextField } from '../ui/fields';
import { ErrorNotice } from '../ui/Notice';
import { toast } from '../ui/Toasts';

interface Props {
  tenant: Tenant;
  onClose: () => void;
}

async function change(tenant: string, body: { name?: string | null; suspended?: boolean }): Promise<void> {
  await data(api.PATCH('/tenants/{tenant}', { params: { path: { tenant } }, body }));
  refreshAll();
}

export function RenameDialog({ tenant, onClose }: Props) {
  const [name, setName] = useState(tenant.name ?? '');
  const save = useAction(async () => {
    await change(tenant.id, { name: name.trim() || null });
    onClose();
  });
  const footer = (
    <>
      <Button onClick={onClose}>{t('action.cancel')}</Button>
      <Button submit kind="primary" busy={save.busy}>{t('action.save')}</Button>
    </>
  );
  return (
    <Dialog title={t('tenants.rename')} onClose={onClose} onSubmit={save.run} footer={footer}>
      <TextField label={t('tenants.name')} hint={t('tenants.name.hint')} value={name} error={save.error && describe(save.error)} onInput={setName} />
    </Dialog>
  );
}

export function SuspensionDialog({ tenant, onClose }: Props) {
  // What the button does must not change under the reader when somebody else acts first.
  const [verb] = useState<'resume' | 'suspend'>(tenant.suspended ? 'resume' : 'suspend');
  const name = tenant.name ?? tenant.id;
  const act = async () => {
    await change(tenant.id, { suspended: verb === 'suspend' });
    toast(t(`tenants.${verb}.done`, { name }));
  };
  return (
    <Confirm danger={verb === 'suspend'} title={t(`tenants.${verb}.title`, { name })} confirm={t(`tenants.${verb}`)} act={act} onClose={onClose}>
      <p>{t(`tenants.${verb}.text`)}</p>
    </Confirm>
  );
}

export function OffboardDialog({ tenant: { id, name }, onClose }: Props) {
  const [typed, setTyped] = useState('');
  const confirmed = typed.trim() === id.trim();
  const offboard = useAction(async () => {
    const removed = await data(api.DELETE('/tenants/{tenant}', { params: { path: { tenant: id } } }));
    refreshAll();
    toast(t('tenants.offboard.done', removed));
    onClose();
  });
  const footer = (
    <>
      <Button onClick={onClose}>{t('action.cancel')}</Button>
      <Button submit kind="danger" disabled={!confirmed} busy={offboard.busy}>{t('tenants.offboard')}</Button>
    </>
  );
  return (
    <Dialog title={t('tenants.offboard.title', { name: name ?? id })} onClose={onClose} onSubmit={confirmed ? offboard.run : undefined} footer={footer}>
      <p>{t('tenants.offboard.text')}</p>
      <TextField mono label={t('tenants.offboard.confirm', { id })} value={typed} onInput={setTyped} />
      <ErrorNotice error={offboard.error} />
    </Dialog>
  );
}
