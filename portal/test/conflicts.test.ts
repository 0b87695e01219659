import assert from 'node:assert/strict';
import { test } from 'node:test';
import type { Page } from 'playwright-core';
import { button, checkScreen, dialog, field, hasTitle, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { Customer, endpoint, eventually, rest } from './support/system';

/** Lets the next request with this method take effect, and drops its reply. Resolves once it has. */
async function loseReply(page: Page, method: string, act: () => Promise<void>): Promise<void> {
  let lost = false;
  await page.route('**/webhook-endpoints**', async (route) => {
    if (lost || route.request().method() !== method) return route.fallback();
    await route.fetch();
    lost = true;
    return route.abort();
  });
  await act();
  await eventually(() => assert.ok(lost));
  await page.getByRole('alert').first().waitFor();
}

const secretOf = async (id: string) => (await rest<{ secret: string }>('GET', `/webhook-endpoints/${id}/secret`)).secret;

void test('the second of two editors is told, keeps what they typed, and undoes nothing', async (t) => {
  const customer = new Customer();
  const { url } = await startReceiver(t);
  const { id } = await customer.addEndpoint(url, { events: ['a'], headers: { 'X-One': '1' } });
  const page = await open(t, await customer.link(`/endpoints/${id}/edit`));
  await field(page, 'Name').fill('Mine');
  await field(page, 'Event type').fill('mine');
  await button(page, 'Add').click();
  await rest('PATCH', `/webhook-endpoints/${id}`, { name: 'Theirs', url: `${url}/2`, events: ['a', 'theirs'], headers: { 'X-One': '1', 'X-Two': '2' } });
  await button(page, 'Save changes').click();
  await shows(page, 'Someone else has changed this endpoint');
  await shows(page.getByRole('alert'), 'Theirs');
  assert.equal((await endpoint(id)).name, 'Theirs');
  assert.deepEqual([await field(page, 'Name').inputValue(), await field(page, 'URL').inputValue()], ['Mine', `${url}/2`]);
  await checkScreen(page);
  await button(page, 'Save changes').click();
  await hasTitle(page, 'Mine');
  const saved = await endpoint(id);
  assert.deepEqual([saved.url, saved.events, saved.headerNames], [`${url}/2`, ['a', 'theirs', 'mine'], ['X-One', 'X-Two']]);
});

void test('a value that is changed back after a lost reply is saved', async (t) => {
  const customer = new Customer();
  const { id } = await customer.addEndpoint((await startReceiver(t)).url);
  const page = await open(t, await customer.link(`/endpoints/${id}/edit`));
  await field(page, 'Name').fill('Depot');
  await loseReply(page, 'PATCH', () => button(page, 'Save changes').click());
  await field(page, 'Name').fill('Warehouse');
  await button(page, 'Save changes').click();
  await shows(page, 'Changes saved');
  assert.equal((await endpoint(id)).name, 'Warehouse');
});

void test('a create that is corrected after a lost reply makes one endpoint', async (t) => {
  const customer = new Customer();
  const page = await open(t, await customer.link('/endpoints/new'));
  await field(page, 'URL').fill((await startReceiver(t)).url);
  await loseReply(page, 'POST', () => button(page, 'Create endpoint').click());
  await field(page, 'Name').fill('Depot');
  await button(page, 'Create endpoint').click();
  await hasTitle(page, 'Depot');
  assert.equal((await customer.endpoints()).length, 1);
});

void test("the secret on the screen follows a rotation whose reply was lost, and a colleague's", async (t) => {
  const customer = new Customer();
  const { id, secret } = await customer.addEndpoint((await startReceiver(t)).url);
  const page = await open(t, await customer.link(`/endpoints/${id}/signing`));
  await button(page, 'Show').click();
  await shows(page, secret);
  await button(page, 'Rotate').click();
  await loseReply(page, 'POST', () => button(dialog(page), 'Rotate').click());
  await button(dialog(page), 'Cancel').click();
  const rotated = await secretOf(id);
  assert.notEqual(rotated, secret);
  await shows(page, rotated);
  await shows(page, (await rest<{ secret: string }>('POST', `/webhook-endpoints/${id}/rotate-secret`, { overlap: '0s' })).secret);
});

void test('a running overlap is shown, and a second rotation warns that it ends it', async (t) => {
  const customer = new Customer();
  const { id } = await customer.addEndpoint((await startReceiver(t)).url);
  const page = await open(t, await customer.link(`/endpoints/${id}/signing`));
  await button(page, 'Rotate').click();
  await field(dialog(page), 'Stop signing with the old one').waitFor();
  assert.equal(await page.getByText('still running').count(), 0);
  await button(dialog(page), 'Rotate').click();
  await shows(page, /The previous one also signs until .*\d/);
  await checkScreen(page);
  await button(page, 'Rotate').click();
  await shows(dialog(page), 'The last rotation is still running');
  await checkScreen(page);
  const before = await secretOf(id);
  await button(dialog(page), 'Rotate anyway').click();
  await eventually(async () => assert.notEqual(await secretOf(id), before));
});
