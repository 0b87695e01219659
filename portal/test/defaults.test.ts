import assert from 'node:assert/strict';
import { test } from 'node:test';
import { button, checkScreen, field, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { runSnippet } from './support/snippets';
import { create, Customer, eventually, rest } from './support/system';

const spec = { headerPrefix: 'none', endpointDefaults: { transform: { body: '{"wrapped": payload}' } } };
await create({ apiVersion: 'entrega.dev/v1', kind: 'WebhookSettings', metadata: { name: 'default' }, spec });
await eventually(async () => assert.equal((await rest<{ defaultTransform?: boolean }>('GET', '/me')).defaultTransform, true));

void test("the form tells the namespace's transform from the payload as it is", async (t) => {
  const [customer, receiver] = [new Customer(), await startReceiver(t)];
  const { id } = await customer.addEndpoint(receiver.url, { filter: 'true' });
  const page = await open(t, await customer.link(`/endpoints/${id}/edit`));
  await shows(page, /\{"wrapped":/);
  assert.equal(await field(page, 'Format').locator('option:checked').textContent(), "The provider's format");
  await checkScreen(page);

  await field(page, 'Format').selectOption({ label: 'The payload as it is' });
  await button(page, 'Save changes').click();
  await shows(page.locator('dd'), 'The payload as it is');
  await customer.publish('order.paid', '{"id":7}');
  await eventually(() => assert.equal(receiver.requests[0]?.body.toString(), '{"id":7}'));
});

void test('without a prefix, the code reads only headers that are sent', async (t) => {
  const [customer, receiver] = [new Customer(), await startReceiver(t)];
  const signatures = [
    { header: 'X-By-Field', content: '{field}.{timestamp}.{body}' },
    { header: 'X-By-Delivery', content: '{deliveryId}.{timestamp}.{body}', headers: { 'X-Delivery': '{deliveryId}' } },
  ];
  const { id, secret } = await customer.addEndpoint(receiver.url, { signatures });
  await customer.publish('order.paid');
  const request = await eventually(() => receiver.requests[0] ?? assert.fail('nothing has arrived'));

  const page = await open(t, await customer.link(`/endpoints/${id}/signing`));
  const shown = page.getByRole('group', { name: 'Verification code' });
  const code = (await shown.textContent()) ?? '';
  assert.match(code, /x-by-delivery/);
  assert.deepEqual(await runSnippet('Node.js', code, [[secret, request], [secret, { ...request, body: Buffer.from('{}') }]]), [true, false]);

  await page.getByRole('combobox').filter({ hasText: 'X-By-Field' }).selectOption('X-By-Field');
  await shows(page, 'This signature covers {field}, which no header holds.');
  assert.equal(await shown.count(), 0);
  await checkScreen(page);
});
