import { api, data } from './client';
import { Names, useName } from './names';
import type { Tenant } from './types';

const entriesOf = (tenants: readonly Tenant[]) => tenants.map(({ id, name }) => [id, name] as const);

const names = new Names(
  async () => entriesOf(await data(api.GET('/tenants', { params: { query: { limit: 100 } } }))),
  async (tenant) => (await data(api.GET('/tenants/{tenant}', { params: { path: { tenant } } }))).name,
);

export const noteTenants = (tenants: readonly Tenant[]): void => names.note(entriesOf(tenants));

/** Returns a tenant's name, or its id if it has none or until that is known. Only the console may ask. */
export const useTenantName = (id: string): string => useName(names, id) ?? id;
