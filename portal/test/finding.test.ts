import assert from 'node:assert/strict';
import { test } from 'node:test';
import { checkScreen, field, link, listsRows, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { addEventType, consoleLink, Customer, rest } from './support/system';

const at = async (path: string) => `${await consoleLink()}&path=${encodeURIComponent(path)}`;

void test('an event that was not sent has no reason that was never true', async (t) => {
  const [customer, { url }] = [new Customer(), await startReceiver(t)];
  const filter = 'payload.total > 100';
  const unfiltered = await customer.addEndpoint(url, { name: 'Unfiltered', filter });
  const widened = await customer.addEndpoint(url, { name: 'Widened', events: ['invoice.*'], filter });
  await customer.addEndpoint(url, { name: 'Picky', filter });
  const { id } = await customer.publish('order.paid', '{"total":5}');
  await rest('PATCH', `/webhook-endpoints/${unfiltered.id}`, { filter: null });
  await rest('PATCH', `/webhook-endpoints/${widened.id}`, { events: ['*'] });

  const page = await open(t, await customer.link(`/events/${id}`));
  const row = (name: string) => page.getByRole('row').filter({ hasText: name });
  await shows(row('Picky'), 'Its filter rejects this payload.');
  await shows(row('Widened'), 'Its settings were different then.');
  await shows(row('Unfiltered'), 'Its settings were different then.');
  await shows(row('Unfiltered'), 'It would get this event today.');
  await checkScreen(page);
});

void test("a tenant's name is found in every filter", async (t) => {
  const [bakery, books, { url }] = [new Customer(), new Customer(), await startReceiver(t)];
  for (const [customer, name, event] of [[bakery, 'Padaria São João', 'bread.baked'], [books, 'Livraria São João', 'book.sold']] as const) {
    await rest('PATCH', `/tenants/${customer.id}`, { name });
    await customer.addEndpoint(url, { name: `For ${event}` });
    await customer.publish(event);
  }
  // A tenant that only has events is in no list, and its id is part of another's name.
  await rest('POST', '/events', { tenant: 'padaria', field: 'oven.lit', payload: {} });

  const page = await open(t, await at('/events'));
  await field(page, 'Tenant').fill('padaria sao joao');
  await listsRows(page, 'Events', ['bread.baked']);
  assert.equal(await field(page, 'Tenant').inputValue(), 'padaria sao joao');
  assert.ok(page.url().endsWith(`tenant=${bakery.id}`));
  await field(page, 'Tenant').fill('padaria');
  await listsRows(page, 'Events', ['oven.lit']);
  await field(page, 'Tenant').fill('São João');
  await field(page, 'Tenants that match').waitFor();
  await checkScreen(page);
  await field(page, 'Tenants that match').selectOption(books.id);
  await listsRows(page, 'Events', ['book.sold']);

  for (const [screen, title] of [['Deliveries', 'book.sold'], ['Endpoints', 'For book.sold']] as const) {
    await link(page, screen).click();
    await page.getByRole('table', { name: screen, exact: true }).waitFor();
    await field(page, 'Tenant').fill('Livraria');
    await listsRows(page, screen, [title]);
  }
  await checkScreen(page);
});

void test('a tag, a pattern and a path are found by the search that is at hand', async (t) => {
  const [customer, { url }] = [new Customer(), await startReceiver(t)];
  await customer.addEndpoint(`${url}/shipping-desk`, { name: 'Shipping' });
  await customer.addEndpoint(url, { name: 'Other' });
  await customer.publish('parcel.sent', '{}', ['parcel:81723']);
  await customer.publish('invoice.issued', '{"for":"parcel:81723"}');
  await addEventType('parcel.sent');
  await addEventType('invoice.issued', { description: 'For a parcel.' });

  const page = await open(t, await customer.link('/events'));
  await page.getByRole('searchbox').fill('parcel:81723');
  await listsRows(page, 'Events', ['parcel.sent']);
  await checkScreen(page);
  await page.getByRole('radio', { name: 'Payloads' }).check();
  await listsRows(page, 'Events', ['invoice.issued']);
  await page.getByRole('searchbox').fill('parcel.*');
  await listsRows(page, 'Events', ['parcel.sent']);

  await link(page, 'Endpoints').click();
  await shows(page, 'Other');
  await field(page, 'Search by name or URL').fill('/shipping-desk');
  await listsRows(page, 'Endpoints', ['Shipping']);

  const catalogue = await open(t, await customer.link('/event-types?q=parcel.*'));
  await shows(catalogue, 'parcel.sent');
  assert.equal(await catalogue.getByText('invoice.issued').count(), 0);

  const team = await open(t, await at('/search'));
  await team.getByRole('searchbox').fill('shipping-desk');
  await listsRows(team, 'Endpoints', ['Shipping']);
  await team.getByRole('searchbox').fill('parcel.*');
  await listsRows(team, 'Events', ['parcel.sent']);
});
