import { api, data } from './client';
import { byId } from './endpoints';
import type { Endpoint } from './types';

/** An endpoint with its ETag, which changes with its settings, credentials and signing secret. */
export interface Tagged {
  endpoint: Endpoint;
  etag: string | undefined;
}

export async function getTagged(id: string, signal?: AbortSignal): Promise<Tagged> {
  const call = api.GET('/webhook-endpoints/{id}', { params: byId(id), signal });
  return { endpoint: await data(call), etag: (await call).response.headers.get('ETag') ?? undefined };
}
