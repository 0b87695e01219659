import assert from 'node:assert/strict';
import { test } from 'node:test';
import { button, checkScreen, download, field, link, listsRows, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { addEventType, Customer, eventually, rest } from './support/system';

const markup = '<img src=x onerror=alert(1)>';

const orderSchema = {
  type: 'object',
  required: ['id'],
  properties: {
    id: { type: 'integer', minimum: 1, description: markup },
    currency: { enum: ['BRL', 'USD'] },
    lines: { type: 'array', items: { $ref: '#/$defs/line' } },
  },
  $defs: { line: { type: 'object', properties: { sku: { type: 'string' }, bundled: { $ref: '#/$defs/line' } } } },
};

void test('the catalogue is searched, and shows schemas and examples as text', async (t) => {
  const customer = new Customer();
  const page = await open(t, await customer.link('/event-types'));
  await shows(page, 'No event types yet');
  await addEventType('fraud.flagged', { internal: true });
  await addEventType('invoice.issued', { deprecated: true });
  await addEventType('order.paid', { description: 'O pedido já foi pago.', schema: orderSchema, example: { id: 81723 } });
  await customer.publish('order.paid');
  await customer.publish('invoice.issued');
  await page.reload();

  const types = page.getByRole('navigation', { name: 'All event types' }).getByRole('link');
  await shows(page, '2 event types');
  await shows(page, 'This event type may stop being sent.');
  await page.getByRole('searchbox').fill('JA FOI');
  await shows(page, '1 event type');
  await types.click();
  await page.reload();

  const fields = page.locator('.schema > li');
  for (const text of ['integer', 'required', 'minimum: 1']) await shows(fields.filter({ hasText: markup }), text);
  await shows(fields.filter({ hasText: 'currency' }), '"BRL"');
  await shows(fields.filter({ hasText: 'lines' }), 'object[]');
  assert.equal(await page.getByText('sku').count(), 1);
  await page.getByRole('button', { name: 'bundled' }).click();
  await eventually(async () => assert.equal(await page.getByText('sku').count(), 2));
  await shows(page.getByRole('group', { name: 'Example' }), '"id": 81723');
  assert.equal(await page.locator('main img').count(), 0);
  await checkScreen(page);

  await page.getByRole('radio', { name: 'JSON Schema' }).check();
  assert.deepEqual(JSON.parse(await download(page, 'Download JSON Schema')), orderSchema);
  assert.deepEqual(Object.keys((JSON.parse(await download(page, 'Download OpenAPI')) as { webhooks: object }).webhooks), ['invoice.issued', 'order.paid']);
  await link(page, 'Recent events').click();
  await listsRows(page, 'Events', ['order.paid']);
});

void test('activity says who changed what, also of an endpoint that is gone', async (t) => {
  const customer = new Customer();
  const { url } = await startReceiver(t);
  const { id } = await customer.addEndpoint(url);
  const gone = await customer.addEndpoint(url, { name: 'Old CRM' });
  await customer.addEndpoint(url, { name: 'Billing' });
  await rest('PATCH', `/webhook-endpoints/${id}`, { name: markup });
  await rest('DELETE', `/webhook-endpoints/${gone.id}`);

  const page = await open(t, await customer.link(`/endpoints/${id}`, { name: 'Inês' }));
  await button(page, 'Pause').click();
  await button(page, 'Resume').waitFor();
  await link(page, 'Activity').click();
  const entry = (text: string) => page.getByRole('list', { name: 'Activity' }).getByRole('listitem').filter({ hasText: text });
  await shows(entry('Endpoint paused'), 'By the token Inês');
  for (const text of ['By your provider', 'Warehouse', markup]) await shows(entry('Endpoint changed'), text);
  await shows(entry('Endpoint deleted'), 'Old CRM');
  assert.equal(await page.locator('main img').count(), 0);
  await checkScreen(page);

  await field(page, 'Action').selectOption('Endpoint deleted');
  await eventually(async () => assert.deepEqual(await entry('').locator('strong').allInnerTexts(), ['Endpoint deleted']));
  await field(page, 'Action').selectOption('Any action');
  await field(page, 'Endpoint').selectOption('Billing');
  await eventually(async () => assert.deepEqual(await entry('').locator('strong').allInnerTexts(), ['Endpoint created']));
});
