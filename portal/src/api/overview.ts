import { api, data } from './client';
import { noteEndpoints } from './endpointNames';
import type { Overview, Stats } from './types';

export async function getOverview(query: { tenant?: string; since: string; until?: string; interval: Stats['interval'] }, signal: AbortSignal): Promise<Overview> {
  const overview = await data(api.GET('/overview', { params: { query }, signal }));
  noteEndpoints(overview.failingEndpoints);
  return overview;
}
