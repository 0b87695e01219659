import { api, data } from './client';
import { noteEndpoints } from './endpointNames';
import type { Endpoint, EndpointChange, Recovery, Stats } from './types';
import { refreshAll } from './useQuery';

export const byId = (id: string) => ({ path: { id } });

export async function getEndpoint(id: string, signal: AbortSignal): Promise<Endpoint> {
  const endpoint = await data(api.GET('/webhook-endpoints/{id}', { params: byId(id), signal }));
  noteEndpoints([endpoint]);
  return endpoint;
}

export async function changeEndpoint(id: string, change: EndpointChange): Promise<void> {
  await data(api.PATCH('/webhook-endpoints/{id}', { params: byId(id), body: change }));
  refreshAll();
}

export function getStats(id: string, query: { since?: string; interval?: Stats['interval'] }, signal: AbortSignal): Promise<Stats> {
  return data(api.GET('/webhook-endpoints/{id}/stats', { params: { ...byId(id), query }, signal }));
}

export function recover(id: string, recovery: Recovery, signal?: AbortSignal) {
  return data(api.POST('/webhook-endpoints/{id}/recover', { params: byId(id), body: recovery, signal }));
}
