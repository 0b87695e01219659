import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { useAction } from '../api/useAction';
import { floatingTop } from '../app/embed';
import { t } from '../i18n';
import { Button } from './Button';
import { ErrorNotice } from './Notice';

interface Props {
  title: string;
  onClose: () => void;
  onSubmit?: () => void;
  footer?: ComponentChildren;
  wide?: boolean;
  children: ComponentChildren;
}

/** A modal dialog that is open for as long as it is rendered. */
export function Dialog({ title, onClose, onSubmit, footer, wide, children }: Props) {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    if (!dialog) return;
    dialog.showModal();
    const top = floatingTop(Math.max(dialog.offsetHeight, wide ? 560 : 280));
    if (top !== undefined) dialog.style.setProperty('--top', `${top}px`);
    // Closing, unlike removing, gives the focus back to where it was.
    return () => dialog.close();
  }, [wide]);

  const submit = (event: Event) => {
    event.preventDefault();
    onSubmit?.();
  };
  return (
    <dialog ref={ref} class={wide ? 'wide' : undefined} aria-labelledby={titleId} onClose={onClose}>
      <form noValidate onSubmit={submit}>
        <div class="dialog-head">
          <h2 id={titleId}>{title}</h2>
          <Button kind="quiet" icon="close" label={t('action.close')} onClick={onClose} />
        </div>
        <div class="dialog-body stack">{children}</div>
        {footer && <div class="dialog-foot actions">{footer}</div>}
      </form>
    </dialog>
  );
}

interface ConfirmProps {
  title: string;
  confirm: string;
  danger?: boolean;
  act: () => Promise<void>;
  onClose: () => void;
  children: ComponentChildren;
}

/** Asks before acting, and stays open with the cause if the action fails. */
export function Confirm({ title, confirm, danger, act, onClose, children }: ConfirmProps) {
  const action = useAction(async () => {
    await act();
    onClose();
  });
  const footer = (
    <>
      <Button onClick={onClose}>{t('action.cancel')}</Button>
      <Button submit kind={danger ? 'danger' : 'primary'} busy={action.busy}>{confirm}</Button>
    </>
  );
  return (
    <Dialog title={title} onClose={onClose} onSubmit={action.run} footer={footer}>
      {children}
      <ErrorNotice error={action.error} />
    </Dialog>
  );
}
