import assert from 'node:assert/strict';
import { before, test } from 'node:test';
import { button, checkScreen, dialog, field, hasTitle, link, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { addEventType, create, Customer, endpoint, eventually } from './support/system';

before(async () => {
  await addEventType('order.paid', { description: 'An order was paid in full.', example: { id: 81723, total: 250 } });
  await addEventType('order.refunded');
  await addEventType('invoice.issued');
});

void test('a customer adds an endpoint with event types, a filter and a header', async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t);
  const page = await open(t, await customer.link());
  await shows(page, 'No endpoints yet');
  await link(page, 'Add endpoint').click();

  await field(page, 'URL').fill('ftp://example.com/hooks');
  await field(page, 'Name').fill('Big orders');
  await page.getByText('Selected events').click();
  await field(page, 'Search event types').fill('paid');
  await page.getByRole('checkbox', { name: 'invoice.issued' }).waitFor({ state: 'detached' });
  await page.getByRole('checkbox', { name: 'order.paid' }).check();

  await page.getByRole('heading', { name: 'Filter' }).click();
  await field(page, 'Filter expression').fill('payload.total >');
  await page.locator('textarea[aria-invalid]').waitFor();
  await field(page, 'Filter expression').fill('payload.total > 1000');
  await shows(page, 'This event would be filtered out.');
  await field(page, 'Filter expression').fill('payload.total > 100');
  await shows(page, 'This event would be sent.');

  await page.getByRole('heading', { name: 'Credentials' }).click();
  await button(page, 'Add: Headers').click();
  await field(page, 'Name of header 1').fill('X-Shop');
  await field(page, 'Value of header 1').fill('main');

  // A refusal points at its field, and keeps the rest.
  await button(page, 'Create endpoint').click();
  await field(page, 'URL').and(page.locator('[aria-invalid]:focus')).waitFor();
  assert.equal(await field(page, 'Value of header 1').inputValue(), 'main');
  await checkScreen(page);
  await field(page, 'URL').fill(receiver.url);
  await button(page, 'Create endpoint').click();
  await hasTitle(page, 'Big orders');

  await customer.publish('order.paid', '{"total":5}');
  await customer.publish('order.refunded', '{"total":500}');
  await customer.publish('order.paid', '{"total":500}');
  await eventually(() => assert.deepEqual(receiver.requests.map(({ headers, body }) => [headers['x-shop'], String(body)]), [['main', '{"total":500}']]));
});

void test('a customer finds, edits, pauses and deletes an endpoint', async (t) => {
  const customer = new Customer();
  const { url } = await startReceiver(t);
  const { id } = await customer.addEndpoint(url, { headers: { 'X-Shop': 'main' } });
  await customer.addEndpoint(url, { name: 'Billing' });
  const page = await open(t, await customer.link());
  await shows(page, 'Billing');
  await checkScreen(page);
  await field(page, 'Search by name or URL').fill('ware');
  await link(page, 'Billing').waitFor({ state: 'detached' });
  await link(page, 'Warehouse').click();

  await link(page, 'Edit').click();
  await field(page, 'Name').fill('Depot');
  await button(page, 'Save changes').click();
  await hasTitle(page, 'Depot');
  assert.deepEqual((await endpoint(id)).headerNames, ['X-Shop']);

  await button(page, 'Pause').click();
  await shows(page, 'The endpoint is paused');
  assert.equal((await endpoint(id)).paused, true);
  await button(page, 'Resume').click();
  await button(page, 'Pause').waitFor();

  await button(page, 'Delete endpoint').click();
  await button(dialog(page), 'Cancel').click();
  assert.equal((await customer.endpoints()).length, 2);
  await button(page, 'Delete endpoint').click();
  await button(dialog(page), 'Delete').click();
  await hasTitle(page, 'Endpoints');
  await eventually(async () => assert.deepEqual((await customer.endpoints()).map(({ name }) => name), ['Billing']));
});

void test('a test sends an example, and shows the answer as text', async (t) => {
  const customer = new Customer();
  const markup = '<img src=x onerror=alert(1)>';
  const receiver = await startReceiver(t, 400, markup);
  const { id } = await customer.addEndpoint(receiver.url, { name: `<b>${markup}</b>` });
  const page = await open(t, await customer.link(`/endpoints/${id}`));
  await hasTitle(page, `<b>${markup}</b>`);
  await button(page, 'Send test').click();
  await field(dialog(page), 'Event type').selectOption('order.paid');
  await button(dialog(page), 'Send').click();
  await shows(dialog(page), 'The test failed');
  await shows(dialog(page), markup);
  assert.equal(await page.locator('main img, main b').count(), 0);
  assert.deepEqual(JSON.parse(String(receiver.requests[0]?.body)), { id: 81723, total: 250 });
  await checkScreen(page);
});

void test('a disabled endpoint is tested, turned on, and sent what it missed', async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t, 500);
  const { id } = await customer.addEndpoint(receiver.url, { autoDisable: { afterFailures: 1 } });
  await customer.publish('order.paid');
  await eventually(async () => assert.equal((await endpoint(id)).active, false));
  await customer.publish('order.paid');
  await customer.publish('order.paid');

  const page = await open(t, await customer.link(`/endpoints/${id}`));
  await shows(page, 'The receiver has an error of its own');
  await shows(page, 'Success rate');
  await checkScreen(page);
  await button(page, 'Fix and turn back on').click();
  await shows(dialog(page), '3 events have not been received.');
  await button(dialog(page), 'Send test').click();
  await shows(dialog(page), 'The receiver still fails');
  receiver.status = 200;
  await button(dialog(page), 'Send test').click();
  await shows(dialog(page), 'The receiver accepted the test');
  await checkScreen(page);

  receiver.requests = [];
  await button(dialog(page), 'Turn on').click();
  await button(dialog(page), 'Resend 3 events').click();
  await shows(dialog(page), 'All 3 events arrived');
  assert.equal(receiver.requests.length, 3);
});

void test('an endpoint from Kubernetes says so, and can only be switched off', async (t) => {
  const customer = new Customer();
  const { url } = await startReceiver(t);
  await create({ apiVersion: 'entrega.dev/v1', kind: 'WebhookEndpoint', metadata: { name: 'crm' }, spec: { url, events: ['*'], tenant: customer.id } });
  const id = await eventually(async () => (await customer.endpoints())[0]?.id ?? assert.fail('it is not listed yet'));
  const page = await open(t, await customer.link(`/endpoints/${id}`));
  await shows(page, 'Managed in Kubernetes');
  assert.equal(await link(page, 'Edit').or(button(page, 'Delete endpoint')).count(), 0);
  await button(page, 'Disable').click();
  await button(dialog(page), 'Disable').click();
  await button(page, 'Fix and turn back on').waitFor();
  assert.equal((await endpoint(id)).active, false);
});

void test('an endpoint can be added with the keyboard alone', async (t) => {
  const customer = new Customer();
  const { url } = await startReceiver(t);
  const page = await open(t, await customer.link());
  for (const [target, typed] of [[link(page, 'Add endpoint'), ''], [field(page, 'URL'), url]] as const) {
    await target.waitFor();
    for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
      assert.ok(presses < 30, 'Tab does not reach it');
      await page.keyboard.press('Tab');
    }
    await page.keyboard.type(`${typed}\n`);
  }
  await shows(page, 'Endpoint created');
  assert.deepEqual((await customer.endpoints()).map((made) => made.url), [url]);
});
