import { api, bearing } from '../api/client';
import { asError, hasStatus } from '../api/error';
import { access } from './credential';
import { announceSignOut } from './tabs';

/** Returns why the token may still work, or nothing if it has ended. */
async function revoke(token: string): Promise<Error | undefined> {
  try {
    // With keepalive the request outlasts a host that leaves its page at once.
    await api.DELETE('/me/token', { headers: bearing(token), keepalive: true });
    return undefined;
  } catch (thrown) {
    return hasStatus(thrown, 401) ? undefined : asError(thrown);
  }
}

/** Clears the screen at once, and says that the user has signed out only when the API has revoked the token. */
export function signOut(): void {
  const { token, returnUrl } = access.value;
  if (!token) {
    access.set({ state: 'signedOut', returnUrl });
    return;
  }
  access.set({ state: 'signingOut', token, returnUrl });
  void revoke(token).then((error) => {
    announceSignOut();
    if (access.value.token === token) access.set(error ? { state: 'signingOut', token, returnUrl, error } : { state: 'signedOut', returnUrl });
  });
}
