import type { ComponentChildren } from 'preact';
import { changeEndpoint } from '../api/endpoints';
import type { Endpoint } from '../api/types';
import { useAction } from '../api/useAction';
import { TestResult, useTest } from '../endpoints/TestDialog';
import { t } from '../i18n';
import { Button } from '../ui/Button';
import { Dialog } from '../ui/Dialog';
import { Icon } from '../ui/Icon';
import { ErrorNotice } from '../ui/Notice';
import { Resend } from './Resend';

function Step({ number, title, done, children }: { number: number; title: string; done?: boolean; children: ComponentChildren }) {
  return (
    <li>
      <span class={done ? 'marker good' : 'marker'} aria-hidden="true">{done ? <Icon name="check" /> : number}</span>
      <div class="stack tight"><h3>{title}</h3>{children}</div>
    </li>
  );
}

/** The way back for a disabled endpoint: test it, turn it on, and resend what it missed. */
export function ReactivateDialog({ endpoint, onClose }: { endpoint: Endpoint; onClose: () => void }) {
  const test = useTest(endpoint.id);
  const activate = useAction(() => changeEndpoint(endpoint.id, { active: true }));
  const works = test.outcome?.status === 'succeeded';
  return (
    <Dialog wide title={t('reactivate.title', { name: endpoint.name })} onClose={onClose} footer={<Button onClick={onClose}>{t('action.done')}</Button>}>
      <ol class="timeline">
        <Step number={1} title={t('reactivate.test')} done={works}>
          <p class="muted">{t('reactivate.test.text')}</p>
          <div><Button kind={works || endpoint.active ? 'plain' : 'primary'} icon="send" busy={test.busy} onClick={() => test.run()}>{t('test.open')}</Button></div>
          <TestResult {...test} />
        </Step>
        <Step number={2} title={t('reactivate.enable')} done={endpoint.active}>
          <p class="muted" role="status">{t(endpoint.active ? 'reactivate.enabled' : test.outcome && !works ? 'reactivate.stillFailing' : 'reactivate.enable.text')}</p>
          {!endpoint.active && <div><Button kind={works ? 'primary' : 'plain'} icon="play" busy={activate.busy} onClick={activate.run}>{t('reactivate.turnOn')}</Button></div>}
          <ErrorNotice error={activate.error} />
        </Step>
        <Step number={3} title={t('reactivate.resend')}>
          <Resend endpoint={endpoint} selection="missed" />
        </Step>
      </ol>
    </Dialog>
  );
}
