import assert from 'node:assert/strict';
import { test } from 'node:test';
import { button, checkScreen, dialog, field, hasTitle, link, listsRows, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { addEventType, consoleLink, Customer, endpoint, eventually, rest } from './support/system';

// The first test needs a namespace without event types, which the second adds.

void test('an edit takes a name that was only typed, and keeps, replaces and removes credentials', async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t);
  const oauth2 = { tokenURL: receiver.url, clientID: 'shop', clientSecret: 'a secret' };
  const { id } = await customer.addEndpoint(receiver.url, { events: ['order.paid'], headers: { 'X-Shop': 'main' }, oauth2 });
  const page = await open(t, await customer.link(`/endpoints/${id}/edit`));
  await button(page, 'Change: Headers').waitFor();
  await checkScreen(page);
  await field(page, 'Event type').fill('invoice.issued');
  await button(page, 'Remove: Headers').click();
  await button(page, 'Keep: Headers').click();
  await button(page, 'Remove: OAuth 2.0').click();
  await button(page, 'Add: TLS').click();
  await field(page, 'Certificate authority').fill('not a certificate');
  await button(page, 'Save changes').click();
  await shows(page, 'Must hold a certificate in PEM form');
  await button(page, 'Remove: TLS').click();
  await button(page, 'Save changes').click();
  await hasTitle(page, 'Warehouse');
  const saved = await endpoint(id);
  assert.deepEqual([saved.events, saved.headerNames, saved.oauth2], [['order.paid', 'invoice.issued'], ['X-Shop'], null]);

  await link(page, 'Edit').click();
  await button(page, 'Change: Headers').click();
  await field(page, 'Value of header 1').fill('outlet');
  await button(page, 'Save changes').click();
  await hasTitle(page, 'Warehouse');
  await customer.publish('invoice.issued');
  await eventually(() => assert.equal(receiver.requests[0]?.headers['x-shop'], 'outlet'));
});

void test('the team narrows a wildcard, tries a filter on the latest event, and sets the retries', async (t) => {
  await addEventType('order.paid');
  await addEventType('order.refunded');
  const customer = new Customer();
  const { id } = await customer.addEndpoint((await startReceiver(t)).url, { events: ['order.*'] });
  await customer.publish('order.paid', '{"total":7}');
  const page = await open(t, `${await consoleLink()}&path=/endpoints/${id}/edit`);
  await page.getByRole('checkbox', { name: 'order.refunded' }).uncheck();
  await page.getByRole('heading', { name: 'Filter' }).click();
  const filter = `tenant == "${customer.id}" && payload.total == 7`;
  await field(page, 'Filter expression').fill(filter);
  await button(page, 'Use the latest event').click();
  await shows(page, 'This event would be sent.');
  await page.getByRole('heading', { name: 'Advanced' }).click();
  await page.getByRole('checkbox', { name: 'Deliver in order' }).check();
  await field(page, 'Requests per second').fill('5');
  await field(page, 'Retry intervals').fill('10s, 1m');
  await button(page, 'Save changes').click();
  await shows(page, '10s, 1m');
  const saved = await endpoint(id);
  assert.deepEqual([saved.events, saved.filter, saved.ordered, saved.rateLimit, saved.retry?.intervals], [['order.paid'], filter, true, { perSecond: 5 }, ['10s', '1m0s']]);
});

void test('failed events are paged, limited to a period, and resent together', async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t, 500);
  const { id } = await customer.addEndpoint(receiver.url, { retry: { intervals: [] } });
  const fields = Array.from({ length: 27 }, (_, i) => `e${i}`);
  await rest('POST', '/events/batch', { events: fields.map((name) => ({ tenant: customer.id, field: name, payload: 1 })) });
  await eventually(async () => assert.equal((await rest<object[]>('GET', `/webhook-endpoints/deliveries?endpointId=${id}&status=failed&limit=100`)).length, 27));
  const page = await open(t, await customer.link(`/endpoints/${id}/deliveries`));
  await button(page, 'Next').click();
  await listsRows(page, 'Deliveries', ['e1', 'e0']);
  await button(page, 'Previous').click();
  await listsRows(page, 'Deliveries', fields.slice(2).toReversed());
  await field(page, 'Period').selectOption('custom');
  await field(page, 'To').fill('2020-01-01T00:00');
  await shows(page, 'Nothing matches');

  receiver.status = 200;
  receiver.requests = [];
  await button(page, 'Resend failed events').click();
  await button(dialog(page), 'Resend 27 events').click();
  await shows(dialog(page), 'All 27 events arrived');
  assert.equal(receiver.requests.length, 27);
});
