import { anonymousApi, data } from '../api/client';
import { asError, hasStatus } from '../api/error';
import type { FinishedSignIn } from '../api/types';
import { t } from '../i18n';
import { offerToken } from './credential';
import { returnPath } from './router';
import { Store } from './store';

// The team signs in to the console at an OpenID provider. The tab that leaves for the provider keeps a secret, and
// only with that is the provider's answer of any use. So nobody can sign another browser in by sending it an address.

export type Progress =
  | { step: 'none' | 'finishing' }
  | { step: 'choosing'; signIn: FinishedSignIn }
  | { step: 'failed'; explain: () => string };

export const progress = new Store<Progress>({ step: 'none' });

const storageKey = 'entrega.signIn';

/** What a tab keeps while it is at the provider. */
interface Pending {
  state: string;
  verifier: string;
  /** The preferences and the screen to come back to. */
  address: string;
}

function fail(thrown: unknown): void {
  progress.set({ step: 'failed', explain: () => asError(thrown).message || t('error.0') });
}

/** Sends the tab to the provider. */
export async function startSignIn(): Promise<void> {
  try {
    const { url, state, verifier } = await data(anonymousApi.POST('/sign-in/start'));
    const pending: Pending = { state, verifier, address: `${location.search}#${returnPath() ?? '/'}` };
    sessionStorage.setItem(storageKey, JSON.stringify(pending));
    location.assign(url);
  } catch (thrown) {
    fail(thrown);
  }
}

function takePending(): Pending | null {
  try {
    const text = sessionStorage.getItem(storageKey);
    sessionStorage.removeItem(storageKey);
    return JSON.parse(text ?? 'null') as Pending | null;
  } catch {
    return null;
  }
}

/** Takes the provider's answer out of the address, if it has one. It must run before anything else reads the address. */
export function finishSignIn(): void {
  // Whoever presses Back later may be someone else.
  addEventListener('pagehide', () => progress.set({ step: 'none' }));
  const answer = new URLSearchParams(location.search);
  const [code, state] = [answer.get('code'), answer.get('state')];
  if (!state || (!code && !answer.has('error'))) return;
  const pending = takePending();
  history.replaceState(null, '', location.pathname + (pending?.address ?? ''));
  if (pending?.state !== state) {
    progress.set({ step: 'failed', explain: () => t('signIn.foreign') });
  } else if (!code) {
    progress.set({ step: 'failed', explain: () => t('signIn.refused', { reason: answer.get('error_description') ?? answer.get('error') ?? '' }) });
  } else {
    progress.set({ step: 'finishing' });
    data(anonymousApi.POST('/sign-in/finish', { body: { code, state, verifier: pending.verifier } })).then((signIn) => progress.set({ step: 'choosing', signIn }), fail);
  }
}

/** Opens the console. It throws for a namespace that is refused, after which the ticket is good for another. */
export async function openNamespace({ ticket }: FinishedSignIn, namespace: string): Promise<void> {
  try {
    offerToken((await data(anonymousApi.POST('/sign-in/token', { body: { ticket, namespace } }))).token);
    progress.set({ step: 'none' });
  } catch (thrown) {
    if (!hasStatus(thrown, 401)) throw thrown;
    progress.set({ step: 'failed', explain: () => t('signIn.late') });
  }
}
