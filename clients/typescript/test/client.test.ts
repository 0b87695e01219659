// test/clients runs this against the packed package and a real dispatcher.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { test, type TestContext } from 'node:test';
import { Entrega, VerificationError, verify } from '@entrega/client';

const variable = (name: string) => process.env[name] ?? assert.fail(`${name} is not set`);
const url = variable('ENTREGA_URL');
const client = new Entrega({ url: `${url}/`, key: `${variable('ENTREGA_KEY')}\n` });
// This changes if anything parses it and writes it again.
const payloadText = '{ "id" : 12345678901234567890,\n\t"payload": "<é\\u00e9>", "n": 1.50 }';

const through = (fetch: (request: Request) => Promise<Response>, key = 'ENTREGA_KEY') => new Entrega({ url, key: () => variable(key), fetch });

async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

const storedIds = async (field: string) => (await collect(client.events({ field, order: 'asc' }))).map(({ id }) => id);

async function control(action: string) {
  assert.equal((await fetch(variable('ENTREGA_CONTROL') + action, { method: 'POST' })).status, 200);
}

async function listen(t: TestContext) {
  const server = createServer().listen(0, '127.0.0.1');
  t.after(() => {
    server.close().closeAllConnections();
  });
  await once(server, 'listening');
  const next = once(server, 'request') as Promise<[IncomingMessage, ServerResponse]>;
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, next };
}

test('publishing makes each event once, though the first reply is lost', async () => {
  let tries = 0;
  const lossy = through(async (request) => {
    const response = await fetch(request);
    if (++tries % 2 === 1) throw new TypeError('lost');
    return response;
  });
  const event = { field: 'lost', payloadText };
  const receipts = [await lossy.publish(event), ...(await lossy.publishBatch([event, event]))];
  assert.deepEqual(await storedIds('lost'), receipts.map(({ id }) => id));
  assert.equal((await lossy.event(receipts[2].id)).payloadText, payloadText);
});

test('publishing rides out a restart', async () => {
  await control('/stop');
  let failures = 0;
  const { id } = await through((request) =>
    fetch(request).catch(async (error: unknown) => {
      if (++failures === 2) await control('/start');
      throw error;
    }),
  ).publish({ field: 'restart', payload: {} });
  assert.ok(failures >= 2);
  assert.deepEqual(await storedIds('restart'), [id]);
});

test('publishing waits as long as Retry-After says', async () => {
  let notBefore = 0;
  let early = 0;
  const limited = through(async (request) => {
    if (performance.now() < notBefore) early++;
    const response = await fetch(request);
    if (response.status === 429) notBefore = performance.now() + 1000 * Number(response.headers.get('Retry-After'));
    return response;
  }, 'ENTREGA_LIMITED_KEY');
  while (notBefore === 0) await limited.publish({ field: 'limited', payload: null });
  assert.equal(early, 0);
});

test('a refusal is an EntregaError, after one try', async () => {
  let tries = 0;
  const counted = through((request) => (tries++, fetch(request)));
  await counted.publish({ field: 'a', payload: 1, idempotencyKey: 'reçu ✓' });
  await assert.rejects(counted.publishBatch([{ field: 'a', payload: 2, idempotencyKey: 'reçu ✓' }]), { name: 'EntregaError', status: 409, type: 'conflict' });
  await assert.rejects(counted.publish({ field: 'a', payloadText: '1,"tenant":"other"' }), /not one JSON value/);
  await assert.rejects(counted.publish({ field: 'a', payload: undefined }), /not one JSON value/);
  for (const tenant of ['', '.', '..']) {
    await assert.rejects(counted.api.DELETE('/tenants/{tenant}/data', { params: { path: { tenant } } }), /an id in a path/);
    await assert.rejects(counted.tokens(tenant).next(), /an id in a path/);
  }
  assert.equal(tries, 2);
  await assert.rejects(through((request) => (tries++, fetch(request.url.replace('http:', 'https:')))).publish({ field: 'a', payload: 1 }), TypeError);
  assert.equal(tries, 3);
});

test('no call is repeated that could take effect twice, or that was aborted', async () => {
  const abort = new AbortController();
  const lossy = through(async (request) => {
    await fetch(request);
    abort.abort();
    throw new TypeError('lost');
  });
  await assert.rejects(lossy.publish({ field: 'a', payload: 1 }, { signal: abort.signal }), { name: 'AbortError' });
  await assert.rejects(lossy.api.POST('/tenants/{tenant}/tokens', { params: { path: { tenant: 'acme' } }, body: {}, headers: { 'Idempotency-Key': 'ignored' } }), /lost/);
  assert.equal((await collect(client.tokens('acme'))).length, 1);
});

for (const [status, message] of [[200, /check the URL/], [302, /HTTP 302/], [503, /HTTP 503/]] as const) {
  test(`another server's ${status} is named`, async (t) => {
    const { url, next } = await listen(t);
    const refused = assert.rejects(new Entrega({ url, key: 'k' }).publish({ field: 'a', payload: 1 }), message);
    (await next)[1].writeHead(status, { Location: '/login', 'Retry-After': new Date(Date.now() + 3_600_000).toUTCString() }).end('<html>');
    await refused;
  });
}

test('an empty tenant is not taken for none, as null is', async () => {
  const event = { field: 'untenanted', payload: 1, tenant: '' };
  const refused = { status: 422, message: /tenant: is empty/ };
  await assert.rejects(client.publish(event), refused);
  await assert.rejects(client.publishBatch([event]), refused);
  await assert.rejects(collect(client.events({ tenant: '' })), refused);
  await assert.rejects(client.api.GET('/events', { params: { query: { tenant: '' } } }), refused);
  const { id } = await client.publish({ ...event, tenant: null });
  assert.deepEqual(await storedIds('untenanted'), [id]);
});

test('every list is read to its end', async () => {
  const { id } = await client.publish({ field: 'a', payload: 1 });
  const lists = [client.deliveries(), client.endpoints(), client.eventTypes(), client.routing(id), client.usage(), client.sources(), client.keyUses()];
  for (const list of lists) await assert.doesNotReject(collect<object>(list));
  assert.deepEqual((await collect(client.audit({ action: 'token.created' }))).map(({ action }) => action), ['token.created']);
  await assert.rejects(collect(client.tenants({ cursor: '!' })), { type: 'bad_request' });
});

test('events cross pages, and keep the text of any payload', async () => {
  let seed = 1;
  const below = (n: number) => (seed = (seed * 48271) % 2147483647) % n;
  const leaves = ['12345678901234567890', '1.50', 'null', '"payload"', '"\\\\"', '"\\",}]:"', '"é😀"', '[]', '{}'];
  const value = (depth: number): string =>
    [() => leaves[below(leaves.length)], () => `[${value(depth - 1)},${value(depth - 1)}]`, () => `{"payload":${value(depth - 1)},"}":0}`][depth ? below(3) : 0]();
  const texts = [...Array.from({ length: 200 }, () => value(4)), '['.repeat(9000) + ']'.repeat(9000), JSON.stringify('"'.repeat(500_000))];
  await client.publishBatch(texts.map((payloadText) => ({ field: 'paged', payloadText })));
  assert.deepEqual((await collect(client.events({ field: 'paged', order: 'asc', limit: 70, tag: undefined }))).map((event) => event.payloadText), texts);
});

for (const [field, settings] of Object.entries({ hmac: {}, own: { secret: 'a secret that was typed' }, ed25519: { signingKeyType: 'Ed25519' as const } })) {
  test(`verify takes the dispatcher's request, and no other: ${field}`, async (t) => {
    const { url, next } = await listen(t);
    const { data } = await client.api.POST('/webhook-endpoints', { body: { url, events: [field], ...settings } });
    const key = data?.data.secret ?? data?.data.publicKey ?? '';
    await client.publish({ field, payloadText });
    const [request, response] = await next;
    const body = await buffer(request);
    response.end();
    assert.equal(body.toString(), payloadText);

    const { headers } = request;
    await verify(key, headers, body);
    await verify(key, new Map(Object.entries(headers as Record<string, string>)), new Uint8Array(body).buffer);
    await verify(key, new Headers(headers as Record<string, string>), payloadText);
    await verify(key, { ...headers, 'webhook-signature': `v1,AAAA v1a,! ${String(headers['webhook-signature'])}` }, body);
    await assert.rejects(verify(key, headers, `${payloadText} `), VerificationError);
    await assert.rejects(verify('another', headers, body), VerificationError);
    await assert.rejects(verify(key, {}, body), VerificationError);
    for (const offMs of [-3_600_000, 3_600_000]) await assert.rejects(verify(key, headers, body, new Date(Date.now() + offMs)), /five minutes off/);
    for (const unusable of ['', 'whpk_AAAA']) await assert.rejects(verify(unusable, headers, body), TypeError);
  });
}

test('an endpoint is changed only if it still has its ETag, and a refused field is named', async () => {
  const { data, response } = await client.api.POST('/webhook-endpoints', { body: { url: 'http://127.0.0.1:1/', events: ['never'] } });
  const params = { path: { id: data?.data.id ?? '' }, header: { 'If-Match': response.headers.get('ETag') ?? '' } };
  const rename = (name: string) => client.api.PATCH('/webhook-endpoints/{id}', { params, body: { name } });
  await assert.rejects(rename('x'.repeat(201)), { field: 'name', code: 'too_long', limit: 200 });
  await rename('first');
  await assert.rejects(rename('second'), { status: 412, type: 'precondition_failed' });
  await client.api.DELETE('/webhook-endpoints/{id}', { params: { path: params.path } });
});
