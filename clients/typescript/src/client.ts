import createClient, { type Client, defaultPathSerializer } from 'openapi-fetch';
import { payloadTexts } from './payload.js';
import { checkedPath, type Config, send } from './request.js';
import type { components, operations, paths } from './schema.js';

type Schemas = components['schemas'];
type Query<Operation extends keyof operations> = NonNullable<operations[Operation]['parameters']['query']>;

/** An event to publish. It has a `payload` for JSON.stringify, or JSON in `payloadText` that receivers get byte for byte. */
export type NewEvent = {
  field: string;
  /** Null or absent for an event without one. An empty string is refused. */
  tenant?: string | null;
  tags?: string[];
  /** Random by default. Set it if you may repeat the call yourself, since one that fails may have been stored. */
  idempotencyKey?: string;
} & ({ payload: unknown; payloadText?: never } | { payloadText: string; payload?: never });

/** `payloadText` keeps every digit of a number, which `payload` may not. */
export type StoredEvent = Schemas['Event'] & { payloadText: string };

export interface CallOptions {
  signal?: AbortSignal;
}

interface Page<Item> {
  data: Item[];
  hasMore: boolean;
  nextCursor: string | null;
}

export class Entrega {
  /** Every route. A reply that is not 2xx throws an EntregaError, and a call is retried if it is a GET, or its route takes the idempotency key that it has. */
  readonly api: Client<paths>;
  readonly #config: Config;

  constructor(config: Config) {
    const baseUrl = config.url.trim().replace(/\/+$/, '');
    if (!/^https?:\/\/./i.test(baseUrl)) throw new TypeError('url must begin with http:// or https:// and have a host');
    this.#config = { ...config, url: baseUrl };
    this.api = createClient<paths>({
      baseUrl,
      fetch: (request) => send(config, request),
      pathSerializer: (url, ids) => baseUrl + checkedPath(defaultPathSerializer(url.slice(baseUrl.length), ids)),
    });
  }

  /** Resolves once the event is stored. All of its tries have the same idempotency key, so they make one event. */
  async publish({ idempotencyKey, ...event }: NewEvent, options?: CallOptions): Promise<Schemas['Receipt']> {
    // A header takes bytes, and Entrega reads them as UTF-8.
    const key = String.fromCharCode(...new TextEncoder().encode(idempotencyKey || crypto.randomUUID()));
    return this.#post('/events', eventText(event), { 'Idempotency-Key': key }, options);
  }

  /** Stores all of up to 500 events or none, and retries as `publish` does. The receipts are in the events' order. */
  async publishBatch(events: NewEvent[], options?: CallOptions): Promise<Schemas['Receipt'][]> {
    const texts = events.map((event) => eventText({ ...event, idempotencyKey: event.idempotencyKey || crypto.randomUUID() }));
    return this.#post('/events/batch', `{"events":[${texts.join()}]}`, {}, options);
  }

  /** Its `payloadText` is as it was published. */
  async event(id: string, options?: CallOptions): Promise<StoredEvent> {
    const text = await this.#get(`/events/${encodeURIComponent(id)}`, {}, options);
    return { ...(JSON.parse(text) as { data: Schemas['Event'] }).data, payloadText: payloadTexts(text, 2).join() };
  }

  /** In a list, `payloadText` lacks white space. */
  async *events(query: Query<'listEvents'> = {}, options?: CallOptions): AsyncGenerator<StoredEvent> {
    for await (const { data, text } of this.#pages<Schemas['Event']>('/events', query, options)) {
      const texts = payloadTexts(text, 3);
      yield* data.map((event, i) => ({ ...event, payloadText: texts[i] ?? 'null' }));
    }
  }

  deliveries(query: Query<'listDeliveries'> = {}, options?: CallOptions): AsyncGenerator<Schemas['Delivery']> {
    return this.#items('/webhook-endpoints/deliveries', query, options);
  }

  endpoints(query: Query<'listEndpoints'> = {}, options?: CallOptions): AsyncGenerator<Schemas['Endpoint']> {
    return this.#items('/webhook-endpoints', query, options);
  }

  eventTypes(query: Query<'listEventTypes'> = {}, options?: CallOptions): AsyncGenerator<Schemas['EventType']> {
    return this.#items('/event-types', query, options);
  }

  tenants(query: Query<'listTenants'> = {}, options?: CallOptions): AsyncGenerator<Schemas['Tenant']> {
    return this.#items('/tenants', query, options);
  }

  tokens(tenant: string, query: Query<'listTokens'> = {}, options?: CallOptions): AsyncGenerator<Schemas['TenantToken']> {
    return this.#items(`/tenants/${encodeURIComponent(tenant)}/tokens`, query, options);
  }

  consoleTokens(query: Query<'listConsoleTokens'> = {}, options?: CallOptions): AsyncGenerator<Schemas['ConsoleToken']> {
    return this.#items('/console-tokens', query, options);
  }

  routing(eventId: string, query: Query<'getEventRouting'> = {}, options?: CallOptions): AsyncGenerator<Schemas['Routing']> {
    return this.#items(`/events/${encodeURIComponent(eventId)}/routing`, query, options);
  }

  usage(query: Query<'listUsage'> = {}, options?: CallOptions): AsyncGenerator<Schemas['Usage']> {
    return this.#items('/usage', query, options);
  }

  audit(query: Query<'listAudit'> = {}, options?: CallOptions): AsyncGenerator<Schemas['AuditLine']> {
    return this.#items('/audit', query, options);
  }

  sources(query: Query<'listSources'> = {}, options?: CallOptions): AsyncGenerator<Schemas['Source']> {
    return this.#items('/sources', query, options);
  }

  keyUses(query: Query<'listKeyUses'> = {}, options?: CallOptions): AsyncGenerator<Schemas['KeyUse']> {
    return this.#items('/keys', query, options);
  }

  async #post<Data>(path: string, body: string, headers: Record<string, string>, options?: CallOptions): Promise<Data> {
    const init = { method: 'POST', body, headers: { 'Content-Type': 'application/json', ...headers }, ...options };
    const response = await send(this.#config, new Request(this.#config.url + path, init), true);
    return ((await response.json()) as { data: Data }).data;
  }

  async #get(path: string, query: object, options?: CallOptions): Promise<string> {
    const entries = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
    const response = await send(this.#config, new Request(`${this.#config.url}${checkedPath(path)}?${new URLSearchParams(entries).toString()}`, options));
    return response.text();
  }

  /** Asks for a page only when the loop gets to it. */
  async *#pages<Item>(path: string, query: object, options?: CallOptions): AsyncGenerator<Page<Item> & { text: string }> {
    for (;;) {
      const text = await this.#get(path, query, options);
      const page = JSON.parse(text) as Page<Item>;
      yield { ...page, text };
      if (!page.hasMore) return;
      query = { ...query, cursor: page.nextCursor };
    }
  }

  async *#items<Item>(path: string, query: object, options?: CallOptions): AsyncGenerator<Item> {
    for await (const { data } of this.#pages<Item>(path, query, options)) yield* data;
  }
}

function eventText({ payload, payloadText, ...head }: NewEvent): string {
  const text = payloadText ?? JSON.stringify(payload);
  try {
    JSON.parse(text);
  } catch (cause) {
    throw new TypeError('the payload is not one JSON value', { cause });
  }
  return `${JSON.stringify(head).slice(0, -1)},"payload":${text}}`;
}
