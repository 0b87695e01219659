import assert from 'node:assert/strict';
import { test } from 'node:test';
import { button, checkScreen, dialog, download, field, hasTitle, link, listsRows, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { Customer, eventually, rest } from './support/system';

interface Delivery {
  id: string;
  eventId: string;
  attempt: number;
}

const markup = '<img src=x onerror=alert(1)><script>alert(2)</script>';
const noRetries = { retry: { intervals: [] } };

/** Waits until a customer has so many deliveries of a status, and returns them newest first. */
function settled(customer: Customer, status: string, count: number): Promise<Delivery[]> {
  return eventually(async () => {
    const found = await rest<Delivery[]>('GET', `/webhook-endpoints/deliveries?tenant=${customer.id}&status=${status}`);
    assert.equal(found.length, count);
    return found;
  });
}

void test('events come as they are published, and their filters live in the address', async (t) => {
  const customer = new Customer();
  const page = await open(t, await customer.link('/events'));
  await shows(page, 'No events yet');
  const paid = await customer.publish('order.paid', '{"city":"São Paulo"}', ['order:7']);
  await customer.publish('invoice.issued', '{"city":"Lima"}');
  await listsRows(page, 'Events', ['invoice.issued', 'order.paid']);
  await checkScreen(page);

  await field(page, 'Tag').fill('order:7');
  await listsRows(page, 'Events', ['order.paid']);
  await page.reload();
  await listsRows(page, 'Events', ['order.paid']);
  assert.equal(await field(page, 'Tag').inputValue(), 'order:7');
  await page.goBack();
  await listsRows(page, 'Events', ['invoice.issued', 'order.paid']);

  const search = page.getByRole('searchbox');
  await search.fill('Lima');
  await listsRows(page, 'Events', ['invoice.issued']);
  await search.fill(` ${paid.id.toLowerCase()} `);
  await listsRows(page, 'Events', ['order.paid']);
  await search.fill('Quito');
  await shows(page, 'Nothing matches');
  await link(page, 'Clear filters').click();
  await listsRows(page, 'Events', ['invoice.issued', 'order.paid']);
});

void test('a list that is not live keeps still', async (t) => {
  const customer = new Customer();
  await customer.publish('order.paid');
  const page = await open(t, 'about:blank');
  await page.clock.install();
  await page.goto(await customer.link('/events?paused=true'));
  await listsRows(page, 'Events', ['order.paid']);
  await customer.publish('order.shipped');
  // The page asks who it is every 30 s, so by that reply any poll of the list would have been sent.
  let polls = 0;
  page.on('request', (request) => (polls += Number(request.url().includes('/events?'))));
  await Promise.all([page.waitForResponse('**/me'), page.clock.runFor(35_000)]);
  assert.equal(polls, 0);
  await page.getByRole('switch', { name: 'Live', checked: false }).click();
  await listsRows(page, 'Events', ['order.shipped', 'order.paid']);
});

void test('an event shows its payload exactly, and why each endpoint did not get it', async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t);
  await customer.addEndpoint(receiver.url);
  await customer.addEndpoint(receiver.url, { name: 'Billing', events: ['invoice.*'] });
  await customer.addEndpoint(receiver.url, { name: 'Big orders', filter: 'payload.total > 100' });
  const { id } = await customer.publish('order.paid', `{"id": 9007199254740993123,  "total":1.50, "city":"S\\u00e3o", "note":"${markup}", "id":2}`, [markup]);
  await customer.addEndpoint(receiver.url, { name: 'Newcomer' });
  const sent = await eventually(() => String(receiver.requests[0]?.body ?? assert.fail('nothing was sent yet')));

  const page = await open(t, await customer.link(`/events/${id}`));
  const payload = page.getByRole('group', { name: 'Payload' });
  for (const text of ['"id": 9007199254740993123,', '"total": 1.50,', '"S\\u00e3o"', markup]) await shows(payload, text);
  await page.getByRole('radio', { name: 'Raw' }).check();
  await eventually(async () => assert.equal(await payload.textContent(), sent));
  assert.equal(await download(page, 'Download Payload'), sent);

  const row = (name: string) => page.getByRole('row').filter({ hasText: name });
  await shows(row('Warehouse'), 'Succeeded');
  await shows(row('Billing'), 'It is not subscribed to this event type.');
  await shows(row('Big orders'), 'Its filter rejects this payload.');
  await shows(row('Newcomer'), 'It was created after the event.');
  await link(page, markup).waitFor();
  assert.equal(await page.locator('main img, main script').count(), 0);
  await checkScreen(page);
});

void test('a payload of 1 MiB shows its beginning, and the rest on request', async (t) => {
  const customer = new Customer();
  const payload = `[${'{"n":1234567890},'.repeat(61_680)}"the end"]`;
  const { id } = await customer.publish('export.ready', payload);
  const page = await open(t, await customer.link(`/events/${id}`));
  await shows(page, 'Only the beginning is shown.');
  await shows(page, 'This event was not sent');
  assert.equal(await download(page, 'Download Payload'), payload);
  await button(page, 'Show all').click();
  await eventually(async () => assert.match((await page.locator('pre').textContent())?.slice(-20) ?? '', /"the end"\n]$/));
  assert.ok((await page.locator('main *').count()) < 5000);
});

void test('a delivery shows each attempt, the response as text, and the next retry', async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t, 500, markup);
  await customer.addEndpoint(receiver.url, { retry: { intervals: ['1s', '3h'] } });
  await customer.publish('order.paid');
  const page = await open(t, await customer.link('/deliveries'));
  await shows(page.getByRole('table'), 'Retrying');
  await link(page, 'order.paid').click();

  const steps = page.getByRole('list', { name: 'Attempts' }).getByRole('listitem');
  await shows(steps.nth(0), /Next attempt in [23] hours/);
  for (const text of ['Attempt 2', 'HTTP 500', receiver.url, markup]) await shows(steps.nth(1), text);
  await steps.nth(2).getByText('Attempt 1').click();
  await shows(steps.nth(2), markup);
  assert.equal(await page.locator('main img, main script').count(), 0);
  assert.equal(await button(page, 'Resend').count(), 0);
  await checkScreen(page);
});

void test('a failed delivery is resent, and then says so', async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t, 500);
  await customer.addEndpoint(receiver.url, noRetries);
  const event = await customer.publish('order.paid');
  const id = (await settled(customer, 'failed', 1))[0]?.id ?? '';
  receiver.status = 200;

  const page = await open(t, await customer.link('/deliveries'));
  await page.getByRole('searchbox').fill('an order');
  await shows(page, 'That is not an ID');
  await page.getByRole('searchbox').fill(id);
  await link(page, 'order.paid').click();
  await shows(page, 'No more attempts');
  await button(page, 'Resend').click();
  await button(dialog(page), 'Resend').click();
  await shows(page, 'HTTP 200');
  assert.deepEqual(receiver.requests.map(({ headers }) => headers['webhook-id']), [event.id, event.id]);
  await link(page, id).click();
  await shows(page, 'The endpoint has received this event through another delivery.');
});

void test('many deliveries are resent, past one that is refused, and none twice', async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t, 500);
  await customer.addEndpoint(receiver.url, { ...noRetries, events: ['order.*'] });
  const billing = await customer.addEndpoint(receiver.url, { ...noRetries, name: 'Billing', events: ['invoice.*'] });
  for (const type of ['order.paid', 'invoice.issued', 'order.shipped']) await customer.publish(type);
  await settled(customer, 'failed', 3);
  receiver.status = 200;
  await customer.publish('order.closed');
  await settled(customer, 'succeeded', 1);
  await rest('PATCH', `/webhook-endpoints/${billing.id}`, { active: false });
  receiver.requests = [];

  const page = await open(t, await customer.link('/deliveries'));
  await field(page, 'Status').selectOption('Failed, unresolved');
  await listsRows(page, 'Deliveries', ['order.shipped', 'invoice.issued', 'order.paid']);
  await page.getByRole('checkbox', { name: 'Select all on this page' }).check();
  await shows(page, '3 selected');
  await checkScreen(page);
  await button(page, 'Resend').click();
  await button(dialog(page), 'Resend').click();
  await shows(dialog(page), '1 delivery could not be resent');
  await shows(dialog(page), '2 arrived · 1 failed · 0 still waiting');

  await rest('PATCH', `/webhook-endpoints/${billing.id}`, { active: true });
  await button(dialog(page), 'Try again').click();
  await shows(dialog(page), 'All 3 events arrived');
  await button(dialog(page), 'Done').click();
  await shows(page, 'Nothing matches');
  await settled(customer, 'pending', 0);
  assert.equal(receiver.requests.length, 3);
});

void test('a read-only token can look at deliveries, but is offered no resend', async (t) => {
  const customer = new Customer();
  await customer.addEndpoint((await startReceiver(t, 500)).url, noRetries);
  await customer.publish('order.paid');
  await settled(customer, 'failed', 1);
  const page = await open(t, await customer.link('/deliveries', { scopes: ['read'] }));
  await listsRows(page, 'Deliveries', ['order.paid']);
  assert.equal(await page.getByRole('checkbox').count(), 0);
  await link(page, 'order.paid').click();
  await hasTitle(page, 'order.paid');
  assert.equal(await button(page, 'Resend').count(), 0);
});

void test("another customer's event is not found", async (t) => {
  const { id } = await new Customer().publish('order.paid');
  const page = await open(t, await new Customer().link(`/events/${id}`));
  await shows(page, 'Not found');
});
