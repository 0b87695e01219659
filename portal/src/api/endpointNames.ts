import { api, data } from './client';
import { hasStatus } from './error';
import { Names, useName } from './names';
import type { Endpoint } from './types';

// Deliveries and audit entries name an endpoint by its id only.

const entriesOf = (endpoints: readonly Endpoint[]) => endpoints.map(({ id, name }) => [id, name] as const);

async function findName(id: string): Promise<string | null> {
  try {
    return (await data(api.GET('/webhook-endpoints/{id}', { params: { path: { id } } }))).name;
  } catch (error) {
    if (hasStatus(error, 404)) return null;
    throw error;
  }
}

const names = new Names(async () => entriesOf(await data(api.GET('/webhook-endpoints', { params: { query: { limit: 100 } } }))), findName);

export const noteEndpoints = (endpoints: readonly Endpoint[]): void => names.note(entriesOf(endpoints));

export const noteDeleted = (id: string): void => names.note([[id, null]]);

/** Returns an endpoint's name: undefined until it is known, and null if the endpoint was deleted. */
export const useEndpointName = (id: string): string | null | undefined => useName(names, id);
