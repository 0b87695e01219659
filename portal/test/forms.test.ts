import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import type { Page } from 'playwright-core';
import { button, checkScreen, dialog, field, hasTitle, link, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { addEventType, Customer, endpoint, eventually, rest } from './support/system';

for (const name of ['order.paid', 'order.refunded', 'order.shipped', 'invoice.issued']) await addEventType(name);

const section = (page: Page, name: string) => page.getByRole('heading', { name }).click();
const tick = (page: Page, name: string) => page.getByRole('checkbox', { name });

async function save(page: Page, title = 'Warehouse'): Promise<void> {
  await button(page, 'Save changes').click();
  await hasTitle(page, title);
}

/** Waits until the control with this label is described by a refusal. */
const refuses = (page: Page, label: string, text: string) =>
  eventually(async () => assert.ok((await field(page, label).locator('..').getByRole('alert').allInnerTexts()).join().includes(text)));

function newCertificate(): { key: string; certificate: string } {
  const flags = ['req', '-x509', '-newkey', 'ed25519', '-nodes', '-subj', '/CN=shop', '-keyout', '-'];
  const [key = '', certificate = ''] = String(execFileSync('openssl', flags, { stdio: 'pipe' })).split(/(?=-----BEGIN CERTIFICATE)/);
  return { key, certificate };
}

void test('a typed event name is saved without Add, and a search is not', async (t) => {
  const customer = new Customer();
  const { id } = await customer.addEndpoint((await startReceiver(t)).url, { events: ['order.paid'] });
  const page = await open(t, await customer.link(`/endpoints/${id}/edit`));
  await field(page, 'Search event types').fill('invoice.issued');
  await save(page);
  assert.deepEqual((await endpoint(id)).events, ['order.paid', 'invoice.issued']);

  await link(page, 'Edit').click();
  await field(page, 'Search event types').fill('order.ship');
  await button(page, 'Save changes').click();
  await refuses(page, 'Search event types', 'order.ship');
  await field(page, 'Search event types').fill('order.paid');
  await tick(page, 'order.paid').uncheck();
  await save(page);
  assert.deepEqual((await endpoint(id)).events, ['invoice.issued']);
});

void test('a pattern comes back when its type is ticked again', async (t) => {
  const customer = new Customer();
  const { id } = await customer.addEndpoint((await startReceiver(t)).url, { events: ['order.*', 'other'] });
  const page = await open(t, await customer.link(`/endpoints/${id}/edit`));
  await tick(page, 'order.refunded').uncheck();
  await tick(page, 'order.paid').uncheck();
  await tick(page, 'order.refunded').check();
  await tick(page, 'order.paid').check();
  await save(page);
  assert.deepEqual((await endpoint(id)).events, ['order.*', 'other']);
});

void test('one header, or only the authority, changes alone', async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t);
  const { id } = await customer.addEndpoint(receiver.url, { headers: { 'X-One': '1', 'X-Two': '2' }, tls: newCertificate() });
  const page = await open(t, await customer.link(`/endpoints/${id}/edit`));
  await page.getByRole('group', { name: 'Headers' }).getByRole('button').first().click();
  await field(page, 'Value of header 2').fill('new');
  await page.getByRole('group', { name: 'TLS' }).getByRole('button').first().click();
  await field(page, 'Certificate authority').fill(newCertificate().certificate);
  await checkScreen(page);
  await save(page);
  const tls = async () => (await rest<{ tls: object }>('GET', `/webhook-endpoints/${id}`)).tls;
  assert.deepEqual(await tls(), { hasCa: true, hasCertificate: true, systemRoots: false });
  await customer.publish('order.paid');
  await eventually(() => assert.deepEqual([receiver.requests[0]?.headers['x-one'], receiver.requests[0]?.headers['x-two']], ['1', 'new']));

  await link(page, 'Edit').click();
  await button(page, 'Change: TLS').click();
  await tick(page, 'Remove the stored certificate and key').check();
  await save(page);
  assert.deepEqual(await tls(), { hasCa: true, hasCertificate: false, systemRoots: false });
});

void test("a refusal is beside its field, in the customer's language, until it is corrected", async (t) => {
  const customer = new Customer();
  const { url } = await startReceiver(t);
  const { id } = await customer.addEndpoint(url, { headers: { 'X-One': '1' }, filter: 'payload.absent > 1' });
  const page = await open(t, await customer.link(`/endpoints/${id}/edit`), { locale: 'pt-BR' });
  await shows(page, 'no such key: absent');
  await section(page, 'Avançado');
  const rate = 'Requisições por segundo';
  await field(page, rate).fill('0');
  await button(page, 'Salvar alterações').click();
  await refuses(page, rate, 'Deve ser no mínimo 1.');
  await field(page, rate).and(page.locator(':focus')).waitFor();
  await checkScreen(page);
  await field(page, 'Nome').fill('Depósito');
  await refuses(page, rate, 'Deve ser no mínimo 1.');
  await field(page, rate).fill('5');
  await page.getByText('Deve ser no mínimo').waitFor({ state: 'detached' });

  await field(page, 'URL').fill((await startReceiver(t)).url);
  await button(page, 'Salvar alterações').click();
  await shows(page.getByRole('group', { name: 'Cabeçalhos' }), 'outro servidor');
  await field(page, 'URL').fill(url);
  await page.getByText('outro servidor').waitFor({ state: 'detached' });

  await page.route(`**/webhook-endpoints/${id}`, (route) => route.fulfill({ status: 422, json: { error: { field: 'newer', message: 'newer: is unknown to this page' } } }));
  await button(page, 'Salvar alterações').click();
  await shows(page, 'is unknown to this page');
});

void test('leaving a half-filled form asks first', async (t) => {
  const page = await open(t, await new Customer().link());
  await link(page, 'Add endpoint').click();
  await link(page, 'Cancel').click();
  await link(page, 'Add endpoint').click();
  await field(page, 'Name').fill('Half');
  for (const leave of [() => link(page, 'Cancel').click(), () => link(page, 'Deliveries').click(), () => page.evaluate(() => history.back())]) {
    await leave();
    await button(dialog(page), 'Keep editing').click();
    assert.equal(await field(page, 'Name').inputValue(), 'Half');
    await eventually(() => assert.match(page.url(), /endpoints\/new$/));
  }

  let asked = '';
  page.removeAllListeners('dialog').on('dialog', (prompt) => void prompt.dismiss().then(() => (asked = prompt.type())));
  await page.evaluate(() => void setTimeout(() => location.reload()));
  await eventually(() => assert.equal(asked, 'beforeunload'));

  await page.evaluate(() => history.back());
  await button(dialog(page), 'Discard').click();
  await shows(page, 'No endpoints yet');
  await link(page, 'Add endpoint').click();
  await field(page, 'Name').fill('Half');
  await link(page, 'Deliveries').click();
  await button(dialog(page), 'Discard').waitFor();
  await checkScreen(page);
  await button(dialog(page), 'Discard').click();
  await hasTitle(page, 'Deliveries');
});

void test('Enter in the preview creates nothing', async (t) => {
  const customer = new Customer();
  const page = await open(t, await customer.link('/endpoints/new'));
  await field(page, 'URL').fill((await startReceiver(t)).url);
  await section(page, 'Filter and format');
  await page.locator('form').evaluate((form) => form.addEventListener('submit', () => (document.title = 'submitted')));
  await field(page, 'Sample event type').press('Enter');
  assert.notEqual(await page.title(), 'submitted');
  await field(page, 'Name').fill('Depot');
  await field(page, 'Name').press('Enter');
  await hasTitle(page, 'Depot');
});

void test('the preview follows the subscriptions and batches, and Slack takes no batches', async (t) => {
  const customer = new Customer();
  const { id } = await customer.addEndpoint((await startReceiver(t)).url, { events: ['order.*'], transform: { preset: 'standard' } });
  const page = await open(t, await customer.link(`/endpoints/${id}/edit`));
  await field(page, 'Sample event type').fill('invoice.issued');
  await shows(page, 'does not subscribe to invoice.issued');
  await tick(page, 'invoice.issued').check();
  await shows(page, 'This event would be sent.');
  await section(page, 'Batches');
  await tick(page, 'Send in batches').check();
  await shows(page, /\{"data":\[\{"id":.*"payload":\{"type":"invoice.issued"/);
  await checkScreen(page);
  await field(page, 'Format').selectOption('slack');
  await shows(page.getByRole('status'), 'Slack takes one message at a time');
  await button(page, 'Save changes').click();
  await shows(page.getByRole('alert'), 'Slack takes one message at a time');
  await field(page, 'Format').selectOption('unset');
  await page.getByText('Slack takes').first().waitFor({ state: 'detached' });
});
