import { useEffect } from 'preact/hooks';
import { Store, useStore } from '../app/store';
import { api, body, data } from './client';
import { hasStatus } from './error';
import type { Endpoint } from './types';

// Deliveries and audit entries name an endpoint by its id only.

type Names = ReadonlyMap<string, string | null>;

const names = new Store<Names>(new Map());
/** Look-ups run one at a time, so that a busy list leaves most of the token's rate to what the user asks for. */
let lookUps = Promise.resolve();
let listed: Promise<void> | undefined;

export function noteEndpoints(endpoints: readonly Endpoint[]): void {
  const changed = endpoints.filter(({ id, name }) => names.value.get(id) !== name);
  if (changed.length) names.set(new Map([...names.value, ...changed.map(({ id, name }) => [id, name] as const)]));
}

export function noteDeleted(id: string): void {
  names.set(new Map(names.value).set(id, null));
}

async function lookUp(id: string): Promise<void> {
  // One list answers for all of a tenant's endpoints. Only the console needs more calls.
  await (listed ??= body(api.GET('/webhook-endpoints', { params: { query: { limit: 100 } } })).then((page) => noteEndpoints(page.data), () => undefined));
  if (names.value.has(id)) return;
  try {
    noteEndpoints([await data(api.GET('/webhook-endpoints/{id}', { params: { path: { id } } }))]);
  } catch (error) {
    if (hasStatus(error, 404)) noteDeleted(id);
  }
}

/** Returns an endpoint's name: undefined until it is known, and null if the endpoint was deleted. */
export function useEndpointName(id: string): string | null | undefined {
  const name = useStore(names).get(id);
  useEffect(() => {
    let shown = true;
    if (name === undefined) lookUps = lookUps.then(() => (shown ? lookUp(id) : undefined));
    return () => void (shown = false);
  }, [id, name]);
  return name;
}
