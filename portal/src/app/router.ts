import { offerToken } from './credential';
import { Store, useStore } from './store';

// Routes live in the fragment, so the server has one page to serve, under whatever prefix it sits.

export interface Route {
  path: string;
  segments: string[];
  query: URLSearchParams;
}

export type Query = Record<string, string | null | undefined>;

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function parse(hash: string): Route {
  const [path = '', ...query] = hash.replace(/^#\/*/, '').split('?');
  return { path: `/${path}`, segments: path.split('/').filter(Boolean).map(decode), query: new URLSearchParams(query.join('?')) };
}

export const route = new Store(parse(''));

export const useRoute = (): Route => useStore(route);

/** Returns the address of a screen. Empty values are left out. */
export function href(path: string, query: Query = {}): string {
  const search = new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []))).toString();
  return `#${path}${search && '?'}${search}`;
}

/** The one tenant or namespace that this document shows, as GET /me names it. */
let account: string | undefined;

/**
 * The account in whose session the open address was made, or null for one that came from outside. Each history
 * entry records it, because an address can hold a search text, and Back must not show that to another account.
 */
let addressOwner: string | null = null;

export function navigate(to: string, { replace = false } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](addressOwner && { account: addressOwner }, '', to);
  route.set(parse(to));
}

/** Shows an address, or the first screen if the address is another account's. */
function showOwnAddress(to: string): void {
  const foreign = account !== undefined && addressOwner !== null && addressOwner !== account;
  addressOwner = account ?? addressOwner;
  navigate(foreign ? '#/' : to, { replace: true });
}

/**
 * Ties the document to the account of its first token. A token of another account gets false and a new document,
 * so that no cache, timer or late reply of the first is left.
 */
export function bindAccount(tokenAccount: string, token: string): boolean {
  if ((account ??= tokenAccount) === tokenAccount) {
    if (addressOwner !== account) showOwnAddress(hrefWith({}));
    return true;
  }
  const path = addressOwner === null ? hrefWith({}).slice(1) : '/';
  history.replaceState(null, '', `#${new URLSearchParams({ token, path }).toString()}`);
  location.reload();
  return false;
}

/** Returns the current address with some of its parameters changed. */
export function hrefWith(changes: Query): string {
  return href(route.value.path, { ...Object.fromEntries(route.value.query), ...changes });
}

const holdsToken = (text: string) => text.includes('etk_');

/**
 * Returns the screen to come back to after signing in, or nothing for the first. It is written anew from its parts, so
 * that it cannot pass for another site's address. The filters of an earlier session stay behind, since the next may be another account's.
 */
export function returnPath(): string | undefined {
  const { segments, query } = route.value;
  if (segments.length === 0 || segments.some(holdsToken)) return undefined;
  const filters = addressOwner === null ? [...query].filter((pair) => !pair.some(holdsToken)) : [];
  return href(`/${segments.map(encodeURIComponent).join('/')}`, Object.fromEntries(filters)).slice(1);
}

/** Changes the current screen's filters, which starts its list from the top. */
export function setFilters(changes: Query, options?: { replace?: boolean }): void {
  navigate(hrefWith({ cursor: null, ...changes }), options);
}

/** Shows the screen that the address names. */
export function readAddress(): void {
  const link = new URLSearchParams(location.hash.startsWith('#/') ? '' : location.hash.slice(1));
  const token = link.get('token')?.trim();
  if (!token) {
    const entry = history.state as { account?: string } | null;
    addressOwner = entry && (entry.account ?? 'unknown');
    showOwnAddress(location.hash || '#/');
    return;
  }
  offerToken(token);
  // A link without a path stays on the screen that is open, if it turns out to be for the same account.
  const path = link.get('path');
  if (path) addressOwner = null;
  navigate(path ? `#/${path.replace(/^\/+/, '')}` : hrefWith({}), { replace: true });
}

let holdsBack: (() => boolean) | undefined;

/** Lets a screen stay, by returning true, when the browser has moved to another address. Returns the way to end that. */
export function guardScreen(guard: () => boolean): () => void {
  holdsBack = guard;
  return () => {
    if (holdsBack === guard) holdsBack = undefined;
  };
}

export function startRouter(): void {
  readAddress();
  addEventListener('hashchange', () => {
    if (!holdsBack?.()) readAddress();
  });
}
