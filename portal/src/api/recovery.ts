import { api, data } from './client';
import { byId } from './endpoints';
import { refreshAll } from './useQuery';

export const getMissed = (id: string, signal?: AbortSignal) => data(api.GET('/webhook-endpoints/{id}/missed', { params: byId(id), signal }));

export function getRecovery(id: string, recoveryId: string, signal?: AbortSignal) {
  return data(api.GET('/webhook-endpoints/{id}/recoveries/{recoveryId}', { params: { path: { id, recoveryId } }, signal }));
}

/** Reads the screen again after a refusal too, which often means that the screen is out of date. */
async function change(call: Promise<unknown>): Promise<void> {
  await call.finally(refreshAll);
}

export const dismissMissed = (id: string) => change(api.DELETE('/webhook-endpoints/{id}/missed', { params: byId(id) }));
export const retryEndpoint = (id: string) => change(api.POST('/webhook-endpoints/{id}/retry', { params: byId(id) }));
export const retryDelivery = (id: string) => change(api.POST('/webhook-endpoints/deliveries/{id}/retry', { params: byId(id) }));
export const cancelDelivery = (id: string) => change(api.POST('/webhook-endpoints/deliveries/{id}/cancel', { params: byId(id) }));
