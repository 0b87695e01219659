import { describe } from '../api/error';
import { floatingTop } from '../app/embed';
import { Store, useStore } from '../app/store';
import { t } from '../i18n';
import { Button } from './Button';
import { Icon } from './Icon';

const shownMs = 5000;
const current = new Store<{ text: string; failed: boolean; top: number | undefined } | null>(null);
let timer: number | undefined;

function show(text: string, failed: boolean): void {
  clearTimeout(timer);
  current.set({ text, failed, top: floatingTop(160) });
  if (!failed) timer = setTimeout(() => current.set(null), shownMs);
}

/** Says for a moment that an action has worked. */
export const toast = (text: string): void => show(text, false);

/** Says why an action has failed, until it is dismissed. */
export const toastError = (error: Error): void => show(describe(error), true);

export function Toasts() {
  const shown = useStore(current);
  return (
    <div class="toasts" role="status" style={{ top: shown?.top }}>
      {shown && (
        <div class={shown.failed ? 'toast bad' : 'toast good'}>
          <Icon name={shown.failed ? 'alert' : 'succeeded'} />
          <span>{shown.text}</span>
          <Button kind="quiet" small icon="close" label={t('action.dismiss')} onClick={() => current.set(null)} />
        </div>
      )}
    </div>
  );
}
