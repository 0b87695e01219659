import { href, type Query } from './router';

const item = (list: string) => (id: string, query?: Query) => href(`/${list}/${encodeURIComponent(id)}`, query);

export const endpointHref = (id: string, tab?: string): string => item('endpoints')(id) + (tab ? `/${tab}` : '');
export const deliveryHref = item('deliveries');
export const eventHref = item('events');
export const eventTypeHref = item('event-types');
export const tenantHref = item('tenants');
