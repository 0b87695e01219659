import assert from 'node:assert/strict';
import { test } from 'node:test';
import { button, checkScreen, dialog, field, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { consoleLink, create, Customer, eventually, rest } from './support/system';

await create({ apiVersion: 'entrega.dev/v1', kind: 'WebhookSettings', metadata: { name: 'default' }, spec: { verifyURLs: true, portal: { name: 'Beta Pay', color: '#9d174d' } } });
await eventually(async () => assert.equal((await rest<{ name: string }>('GET', '/me/theme')).name, 'Beta Pay'));

void test("the page has its namespace's brand, and a customer verifies a URL", async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t);
  const { id } = await customer.addEndpoint(receiver.url);
  await customer.publish('order.paid');

  const page = await open(t, await customer.link(`/endpoints/${id}`));
  await shows(page, 'Beta Pay');
  assert.equal(await page.evaluate(() => document.documentElement.style.getPropertyValue('--brand')), 'rgb(157 23 77)');
  await shows(page, 'The URL is not verified');
  await checkScreen(page);
  await button(page, 'Verify the URL').click();
  await button(dialog(page), 'Send a challenge').click();
  await shows(page, 'answered, but without the challenge');
  await checkScreen(page);

  Object.defineProperty(receiver, 'reply', { get: () => receiver.requests.at(-1)?.body });
  await button(dialog(page), 'Send a challenge').click();
  await shows(page, 'URL verified');
  await eventually(() => assert.equal(receiver.requests.at(-1)?.headers['x-joinotify-event'], 'order.paid'));
});

void test('the team locks a filter, and the customer sees it locked and edits the rest', async (t) => {
  const customer = new Customer();
  const { id } = await customer.addEndpoint((await startReceiver(t)).url, { filter: 'payload.eu' });
  const read = () => rest<{ locked: string[]; name: string }>('GET', `/webhook-endpoints/${id}`);

  const team = await open(t, `${await consoleLink()}&path=${encodeURIComponent(`/endpoints/${id}/edit`)}`);
  await team.getByText('Advanced', { exact: true }).click();
  await field(team, 'The tenant cannot change the filter').check();
  await checkScreen(team);
  await button(team, 'Save changes').click();
  await eventually(async () => assert.deepEqual((await read()).locked, ['filter']));

  const page = await open(t, await customer.link(`/endpoints/${id}/edit`));
  await shows(page, 'Locked: only the provider can change this.');
  assert.ok(await page.locator('textarea').first().isDisabled());
  await checkScreen(page);
  await field(page, 'Name').fill('Renamed');
  await button(page, 'Save changes').click();
  await shows(page, 'Locked by the provider');
  assert.equal((await read()).name, 'Renamed');
});
