import { Store } from './store';

/** Where the page stands with its token. */
export type Access = {
  /** Kept beside the token, because the API no longer answers once the token has ended. */
  returnUrl: string | null;
} & (
  | {
      /** A token is `unchecked` until the API has said whose it is. While `signingOut` it serves only to revoke itself. */
      state: 'unchecked' | 'open' | 'signingOut';
      token: string;
      /** Why signing out has failed. */
      error?: Error;
    }
  | {
      /** The page is `away` while the browser keeps it for Back, and has been `left` once it is shown again. */
      state: 'missing' | 'expired' | 'away' | 'left' | 'signedOut';
      token?: undefined;
    }
);

/** The token is kept in memory, since a history entry or storage would hand it to the browser's next user. */
export const access = new Store<Access>({ state: 'missing', returnUrl: null });

/** A host that answers entrega:expired with the same link again must not start a loop. */
let lastExpired: string | undefined;

const isInUse = (token: string) => access.value.token === token && access.value.state !== 'signingOut';

/** Takes the token of a link. */
export function offerToken(token: string): void {
  if (token === lastExpired) access.set({ state: 'expired', returnUrl: access.value.returnUrl });
  else if (!isInUse(token)) access.set({ state: 'unchecked', token, returnUrl: null });
}

export const webUrl = (url: unknown): string | null => (typeof url === 'string' && /^https?:\/\//i.test(url) ? url : null);

/** Lets requests use a token, unless another has replaced it meanwhile. */
export function acceptToken(token: string, returnUrl: string | null): void {
  if (isInUse(token)) access.set({ state: 'open', token, returnUrl: webUrl(returnUrl) });
}

/** Forgets a token that the API has refused, or whose time has run out. */
export function expireToken(token: string, returnUrl?: string): void {
  if (!isInUse(token)) return;
  lastExpired = token;
  access.set({ state: 'expired', returnUrl: webUrl(returnUrl) ?? access.value.returnUrl });
}

/** Returns the token for a screen's request. It waits while a new one is checked, since that may be another customer's. */
export async function checkedToken(): Promise<string | undefined> {
  while (access.value.state === 'unchecked') {
    await new Promise<void>((resolve) => {
      const unsubscribe = access.subscribe(() => {
        unsubscribe();
        resolve();
      });
    });
  }
  return access.value.state === 'open' ? access.value.token : undefined;
}
