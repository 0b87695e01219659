import { api, body, data } from './client';
import type { paths } from './schema';
import type { Delivery, DeliveryWithAttempts } from './types';
import type { Page } from './usePage';

type DeliveryQuery = paths['/webhook-endpoints/deliveries']['get']['parameters']['query'];

export function listDeliveries(query: DeliveryQuery, signal: AbortSignal): Promise<Page<Delivery>> {
  return body(api.GET('/webhook-endpoints/deliveries', { params: { query }, signal }));
}

export function getDelivery(id: string, signal: AbortSignal): Promise<DeliveryWithAttempts> {
  return data(api.GET('/webhook-endpoints/deliveries/{id}', { params: { path: { id } }, signal }));
}

export interface SentRequest {
  url: string;
  headers: Record<string, string>;
  body: string;
}

export function getSentRequest(id: string, attempt: number, signal: AbortSignal): Promise<SentRequest> {
  return data(api.GET('/webhook-endpoints/deliveries/{id}/request', { params: { path: { id }, query: { attempt } }, signal }));
}

/** Returns the new delivery. A repeat with the same key makes no other. */
export function redeliver(id: string, idempotencyKey: string): Promise<Delivery> {
  return data(api.POST('/webhook-endpoints/deliveries/{id}/redeliver', { params: { path: { id } }, headers: { 'Idempotency-Key': idempotencyKey } }));
}
