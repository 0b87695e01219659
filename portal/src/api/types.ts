import type { paths } from './schema';

// Types are found by route, so that they do not depend on what the server calls its schemas.

type Json<Message> = Message extends { content: { 'application/json': infer Body } } ? Body : never;
type Data<Operation> = Operation extends { responses: { 200: infer Reply } } ? (Json<Reply> extends { data: infer Value } ? Value : never) : never;
type Got<Path extends keyof paths> = Data<paths[Path]['get']>;
type Sent<Operation extends { requestBody?: unknown }> = Json<NonNullable<Operation['requestBody']>>;

export type Me = Got<'/me'>;
export type Endpoint = Got<'/webhook-endpoints/{id}'>;
export type NewEndpoint = Sent<paths['/webhook-endpoints']['post']>;
export type EndpointChange = Sent<paths['/webhook-endpoints/{id}']['patch']>;
export type Transform = NonNullable<Endpoint['transform']>;
export type Previewed = Data<paths['/previews']['post']>;
export type Source = Got<'/sources'>[number];
export type Recovery = Sent<paths['/webhook-endpoints/{id}/recover']['post']>;
export type TestOutcome = Data<paths['/webhook-endpoints/{id}/test']['post']>;
export type Stats = Got<'/webhook-endpoints/{id}/stats'>;
export type Bucket = Stats['total'];
export type Overview = Got<'/overview'>;
export type Delivery = Got<'/webhook-endpoints/deliveries'>[number];
export type DeliveryWithAttempts = Got<'/webhook-endpoints/deliveries/{id}'>;
export type EventSummary = Omit<Got<'/events/{id}'>, 'payload'>;
export type Routing = Got<'/events/{id}/routing'>[number];
export type AuditEntry = Got<'/audit'>[number];
export type Usage = Got<'/usage'>[number];
export type Tenant = Got<'/tenants/{tenant}'>;
export type ConsoleToken = Got<'/console-tokens'>[number];
export type FinishedSignIn = Data<paths['/sign-in/finish']['post']>;
export type Token = Got<'/tenants/{tenant}/tokens'>[number];

/** An event whose payload is the text that was published. */
export type EventWithPayload = EventSummary & { payload: string };

/** An event type whose schema and example are JSON text. */
export type EventType = Omit<Got<'/event-types'>[number], 'schema' | 'example'> & { schema: string | undefined; example: string | undefined };
