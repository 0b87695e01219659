import { credential, recall, remember } from './credential';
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

export function navigate(to: string, { replace = false } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](credential.value, '', to);
  route.set(parse(to));
}

/** Returns the current address with some of its parameters changed. */
export function hrefWith(changes: Query): string {
  return href(route.value.path, { ...Object.fromEntries(route.value.query), ...changes });
}

/** Changes the current screen's filters, which starts its list from the top. */
export function setFilters(changes: Query, options?: { replace?: boolean }): void {
  navigate(hrefWith({ cursor: null, ...changes }), options);
}

function readAddress(): void {
  const link = new URLSearchParams(location.hash.startsWith('#/') ? '' : location.hash.slice(1));
  const token = link.get('token')?.trim();
  if (token) {
    const known = credential.value ?? recall();
    remember(known?.token === token ? known : { token, returnUrl: null });
    // A link without a path renews the token, and stays on the screen that is open.
    const path = link.get('path');
    navigate(path ? `#/${path.replace(/^\/+/, '')}` : hrefWith({}), { replace: true });
    return;
  }
  const known = credential.value ?? recall();
  if (known) remember(known);
  route.set(parse(location.hash));
}

export function startRouter(): void {
  readAddress();
  addEventListener('hashchange', readAddress);
}
