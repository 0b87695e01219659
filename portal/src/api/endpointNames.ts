import { useEffect } from 'preact/hooks';
import { Store, useStore } from '../app/store';
import { api, body, data } from './client';
import { hasStatus } from './error';
import type { Endpoint } from './types';

// Deliveries and audit entries name an endpoint by its id only.

type Names = ReadonlyMap<string, string | null>;

const names = new Store<Names>(new Map());
const asked = new Set<string>();
let listed: Promise<void> | undefined;

export function noteEndpoints(endpoints: readonly Endpoint[]): void {
  const changed = endpoints.filter(({ id, name }) => names.value.get(id) !== name);
  if (changed.length) names.set(new Map([...names.value, ...changed.map(({ id, name }) => [id, name] as const)]));
}

export function noteDeleted(id: string): void {
  names.set(new Map(names.value).set(id, null));
}

async function lookUp(id: string): Promise<void> {
  asked.add(id);
  // One list answers for all of a tenant's endpoints. Only the console needs more calls.
  await (listed ??= body(api.GET('/webhook-endpoints', { params: { query: { limit: 100 } } })).then((page) => noteEndpoints(page.data), () => undefined));
  if (names.value.has(id)) return;
  try {
    noteEndpoints([await data(api.GET('/webhook-endpoints/{id}', { params: { path: { id } } }))]);
  } catch (error) {
    if (hasStatus(error, 404)) noteDeleted(id);
    else asked.delete(id);
  }
}

/** Returns an endpoint's name: undefined until it is known, and null if the endpoint was deleted. */
export function useEndpointName(id: string): string | null | undefined {
  const name = useStore(names).get(id);
  useEffect(() => {
    if (name === undefined && !asked.has(id)) void lookUp(id);
  }, [id, name]);
  return name;
}
