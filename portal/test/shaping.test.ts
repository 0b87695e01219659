import assert from 'node:assert/strict';
import { test } from 'node:test';
import { button, checkScreen, field, hasTitle, link, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { consoleLink, create, Customer, eventually, rest } from './support/system';

void test('a customer previews a transform, saves it, and then asks for batches', async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t);
  const { id } = await customer.addEndpoint(receiver.url);
  const page = await open(t, await customer.link(`/endpoints/${id}/edit`));
  await page.getByRole('heading', { name: 'Filter and format' }).click();
  await field(page, 'Sample payload').fill('{"id": 9007199254740993, "note": "<b>"}');
  await field(page, 'Format').selectOption('slack');
  await shows(page, 'note: &lt;b&gt;');
  await field(page, 'Format').selectOption('custom');
  await field(page, 'Body').fill('{"order": payload.missing}');
  await shows(page, 'no such key: missing');
  await field(page, 'Body').fill('{"order": payload.id}');
  await field(page, 'Computed headers').fill('X-Order: payload.id');
  await shows(page, 'X-Order: 9007199254740993');
  await shows(page, '{"order":9007199254740993}');
  await checkScreen(page);
  await button(page, 'Save changes').click();
  await hasTitle(page, 'Warehouse');
  await customer.publish('order.paid', '{"id":7}');
  await eventually(() => assert.equal(receiver.requests[0]?.headers['x-order'], '7'));

  await link(page, 'Edit').click();
  await page.getByRole('heading', { name: 'Batches' }).click();
  await page.getByRole('checkbox', { name: 'Send in batches' }).check();
  await field(page, 'Most events').fill('2');
  await button(page, 'Save changes').click();
  await shows(page, 'cannot have computed headers');
  await field(page, 'Computed headers').fill('');
  await button(page, 'Save changes').click();
  await shows(page, 'Up to 2 events or 1s');
  const saved = await rest<{ transform: object; batch: object }>('GET', `/webhook-endpoints/${id}`);
  assert.deepEqual([saved.transform, saved.batch], [{ body: '{"order": payload.id}' }, { maxEvents: 2 }]);
});

void test("a broker's URL asks for its own pair of credentials", async (t) => {
  const customer = new Customer();
  const page = await open(t, await customer.link('/endpoints/new'));
  await field(page, 'URL').fill('sqs+http://127.0.0.1:1/123456789012/orders?region=eu-west-1');
  await button(page, 'Create endpoint').click();
  await shows(page, 'This broker needs a login');
  await button(page, 'Add: Broker login').click();
  await field(page, 'Access key ID').fill('key');
  await field(page, 'Secret access key').fill('secret');
  await checkScreen(page);
  await button(page, 'Create endpoint').click();
  await eventually(async () => assert.deepEqual((await rest<{ hasCredentials: boolean }[]>('GET', `/webhook-endpoints?tenant=${customer.id}`)).map((e) => e.hasCredentials), [true]));
});

void test('the console shows the sources, and why one is not read', async (t) => {
  for (const spec of [{ name: 'billing', paused: true }, { name: 'orders', credentialsSecretName: 'absent' }]) {
    const { name, ...more } = spec;
    await create({ apiVersion: 'entrega.dev/v1', kind: 'EventSource', metadata: { name }, spec: { url: 'nats://127.0.0.1:1/events', ...more } });
  }
  await eventually(async () => assert.deepEqual((await rest<{ reason: string }[]>('GET', '/sources')).map(({ reason }) => reason), ['Paused', 'SecretNotFound']));
  const page = await open(t, await consoleLink());
  await shows(page, 'billing');
  await shows(page, 'Secret "absent"');
  await shows(page, 'Unknown');
  await checkScreen(page);
});
