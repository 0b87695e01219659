import { Store } from './store';

export interface Credential {
  token: string;
  /** Kept beside the token, because the API no longer answers once the token has ended. */
  returnUrl: string | null;
}

const storageKey = 'entrega.credential';

export const credential = new Store<Credential | null>(null);

/** The last token that the API refused, or whose time ran out. */
export const endedToken = new Store<string | null>(null);

function parse(value: unknown): Credential | null {
  if (typeof value !== 'object' || value === null || !('token' in value) || typeof value.token !== 'string') return null;
  return { token: value.token, returnUrl: 'returnUrl' in value && typeof value.returnUrl === 'string' ? value.returnUrl : null };
}

/**
 * Finds the token after a reload. The history entry holds it even where storage is blocked, and keeps two frames
 * of one tab apart. Session storage covers an address that was typed into the same tab.
 */
export function recall(): Credential | null {
  try {
    return parse(history.state) ?? parse(JSON.parse(sessionStorage.getItem(storageKey) ?? 'null'));
  } catch {
    return null;
  }
}

export function remember(value: Credential): void {
  credential.set(value);
  history.replaceState(value, '');
  try {
    sessionStorage.setItem(storageKey, JSON.stringify(value));
  } catch {
    // A frame loses its storage together with third-party cookies.
  }
}

export function rememberReturnUrl(token: string, returnUrl: string | null): void {
  const current = credential.value;
  if (current?.token !== token || current.returnUrl === returnUrl) return;
  if (returnUrl === null || /^https?:\/\//i.test(returnUrl)) remember({ token, returnUrl });
}
