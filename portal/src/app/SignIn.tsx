import { useState } from 'preact/hooks';
import { describe, hasStatus } from '../api/error';
import type { FinishedSignIn } from '../api/types';
import { useAction } from '../api/useAction';
import { t } from '../i18n';
import { Button } from '../ui/Button';
import { Fact, Facts } from '../ui/Facts';
import { TextField } from '../ui/fields';
import { Notice } from '../ui/Notice';
import { Empty, Loading } from '../ui/states';
import { openNamespace, startSignIn, type Progress } from './providerSignIn';

/** Signs in to the console. Where customers come too, it is quiet and says whom it is for. */
export function SignInButton({ quiet }: { quiet?: boolean }) {
  const start = useAction(startSignIn);
  return <Button kind={quiet ? 'quiet' : 'primary'} busy={start.busy} onClick={start.run}>{t(quiet ? 'signIn.team' : 'signIn.action')}</Button>;
}

function describeRefusal(error: Error, namespace: string): string {
  if (hasStatus(error, 404)) return t('signIn.noNamespace', { namespace });
  if (hasStatus(error, 422)) return t('signIn.badNamespace');
  return error.message.includes('RBAC') ? t('signIn.forbidden', { namespace }) : describe(error);
}

function NamespaceChoice({ signIn }: { signIn: FinishedSignIn }) {
  const { user, displayName, groups, namespaces, partial } = signIn;
  const [typed, setTyped] = useState('');
  const [tried, setTried] = useState('');
  const open = useAction(async (namespace: string) => {
    setTried(namespace);
    await openNamespace(signIn, namespace);
  });
  const submit = (event: Event) => {
    event.preventDefault();
    open.run(typed.trim());
  };
  return (
    <div class="card-body stack namespace-choice">
      <div>
        <h2>{t('signIn.choose')}</h2>
        <p class="muted">{t('signIn.as', { user: displayName ?? user })}</p>
      </div>
      {namespaces.length > 0 && (
        <div class="stack tight" role="group" aria-label={t('signIn.choose')}>
          {namespaces.map((name) => <Button key={name} icon="next" busy={open.busy && tried === name} onClick={() => open.run(name)}><span class="truncate">{name}</span></Button>)}
        </div>
      )}
      {(partial || namespaces.length === 0) && <p class="muted">{t(partial ? 'signIn.partial' : 'signIn.none')}</p>}
      <form onSubmit={submit}>
        <TextField required label={t(namespaces.length ? 'signIn.otherNamespace' : 'signIn.namespace')} value={typed} onInput={setTyped} />
        <Button submit kind={namespaces.length ? 'plain' : 'primary'} busy={open.busy && !namespaces.includes(tried)}>{t('signIn.open')}</Button>
      </form>
      {open.error && <Notice tone="bad" role="alert">{describeRefusal(open.error, tried)}</Notice>}
      <details>
        <summary class="small">{t('signIn.identity')}</summary>
        <Facts>
          <Fact name={t('access.user')}><code>{user}</code></Fact>
          <Fact name={t('signIn.groups')}>{groups.length ? groups.map((group) => <div key={group}><code>{group}</code></div>) : t('activity.none')}</Fact>
        </Facts>
      </details>
    </div>
  );
}

/** What follows the return from the provider. */
export function SigningIn({ progress }: { progress: Progress }) {
  switch (progress.step) {
    case 'choosing':
      return <NamespaceChoice signIn={progress.signIn} />;
    case 'failed':
      return <div role="alert"><Empty icon="alert" title={t('signIn.failed')} text={progress.explain()}><SignInButton /></Empty></div>;
    default:
      return <Loading />;
  }
}
