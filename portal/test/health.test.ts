import assert from 'node:assert/strict';
import { test, type TestContext } from 'node:test';
import { button, checkScreen, dialog, hasTitle, link, listsRows, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { addEventType, consoleLink, Customer, eventually, rest } from './support/system';

const openConsole = async (t: TestContext, path: string) => open(t, `${await consoleLink()}&path=${encodeURIComponent(path)}`);

const becomes = (id: string, health: string) => eventually(async () => assert.equal((await rest<{ health: string }>('GET', `/webhook-endpoints/${id}`)).health, health));

void test('each count of the overview leads to a list of that length', async (t) => {
  const [customer, suspended] = [new Customer(), new Customer()];
  const { url } = await startReceiver(t, 500);
  for (const name of ['First', 'Second', 'Third']) {
    const { id } = await customer.addEndpoint(url, { name, events: [name], retry: { intervals: ['3h'] } });
    await customer.publish(name);
    await becomes(id, 'failing');
    if (name === 'Third') await rest('PATCH', `/webhook-endpoints/${id}`, { paused: true });
  }
  await suspended.addEndpoint(url);
  await rest('PATCH', `/tenants/${suspended.id}`, { suspended: true });

  const page = await openConsole(t, '/');
  await link(page, 'Healthy 0').waitFor();
  await shows(page, 'counts under both');
  await checkScreen(page);
  for (const [count, names] of [['Failing 3', ['First', 'Second', 'Third']], ['Paused 2', ['Third', 'Warehouse']]] as const) {
    await link(page, count).click();
    await hasTitle(page, 'Endpoints');
    await eventually(async () => assert.deepEqual((await page.locator('a.title').allInnerTexts()).sort(), names));
    await page.goBack();
  }
});

void test("a suspended tenant's endpoint is not healthy", async (t) => {
  const customer = new Customer();
  await customer.addEndpoint((await startReceiver(t)).url);
  await rest('PATCH', `/tenants/${customer.id}`, { suspended: true });
  const page = await openConsole(t, `/tenants/${customer.id}`);
  await listsRows(page, 'Endpoints', ['Warehouse']);
  assert.deepEqual(await page.getByRole('table', { name: 'Endpoints' }).locator('.badge').allInnerTexts(), ['Suspended']);
  await shows(page, 'The account is suspended');
  await checkScreen(page);
});

for (const [part, setting] of [['filter', { filter: 'payload.total > 1' }], ['format', { transform: { body: '{"sum": payload.total}' } }]] as const) {
  void test(`an endpoint whose ${part} fails is failing, and its success rate counts those deliveries`, async (t) => {
    const customer = new Customer();
    const receiver = await startReceiver(t);
    const { id } = await customer.addEndpoint(receiver.url, setting);
    await customer.publish('order.paid', '{"total":5}');
    await eventually(async () => assert.equal((await rest<unknown[]>('GET', `/webhook-endpoints/deliveries?endpointId=${id}&status=succeeded`)).length, 1));
    for (let i = 0; i < 3; i++) await customer.publish('order.paid');

    const page = await open(t, await customer.link(`/endpoints/${id}`));
    await shows(page, `The ${part} fails, so events are not sent`);
    await shows(page.locator('.badge'), 'Failing');
    await shows(page.locator('.figures'), '25%');
    await shows(page.locator('.figures'), '3 failed deliveries');
    await checkScreen(page);
  });
}

void test('the catalogue says what a type that is not ready does to a payload', async (t) => {
  await addEventType('broken.schema', { validation: 'Enforce', schema: { type: 'objekt' } });
  await addEventType('broken.tag', { validation: 'Enforce', schema: { type: 'object' }, tags: ['payload.('] });
  await addEventType('no.schema', { validation: 'Enforce' });
  const page = await openConsole(t, '/event-types/broken.schema');
  await shows(page, 'Correct spec.schema');
  await shows(page, 'Payloads are not checked');
  await checkScreen(page);
  await page.getByRole('link', { name: 'broken.tag' }).click();
  await shows(page, 'Correct spec.tags[0]');
  await shows(page, 'A payload that breaks the schema is refused');
  await page.getByRole('link', { name: 'no.schema' }).click();
  await shows(page, 'Payloads are not checked');

  const { token } = await new Customer().token();
  assert.doesNotMatch(JSON.stringify(await rest('GET', '/event-types', undefined, token)), /Correct spec/);
});

void test('a misspelt tenant is not active, but one that only has events is', async (t) => {
  const page = await openConsole(t, '/tenants/acmee');
  await shows(page, 'No tenant uses this ID');
  assert.deepEqual(await page.getByRole('main').locator('.badge').allInnerTexts(), ['Not in use']);
  await checkScreen(page);
  await rest('POST', '/events', { tenant: 'acmee', field: 'order.paid', payload: {} });
  await page.reload();
  await shows(page.locator('.badge'), 'Active');
});

void test('an offboarded tenant is shown as that, until it is taken back', async (t) => {
  const customer = new Customer();
  await customer.addEndpoint((await startReceiver(t)).url);
  await rest('DELETE', `/tenants/${customer.id}`);
  const page = await openConsole(t, `/tenants?q=${customer.id}`);
  await shows(page.locator('.badge'), 'Offboarded');
  await link(page, customer.id).click();
  await shows(page, 'This tenant has been offboarded');
  assert.equal(await page.getByText('deliveries wait').count(), 0);
  await checkScreen(page);

  for (const suspended of [false, true]) await rest('PATCH', `/tenants/${customer.id}`, { suspended });
  await page.reload();
  await shows(page.locator('.badge'), 'Suspended');
});

void test('the first refusal after a suspension takes the actions away', async (t) => {
  const customer = new Customer();
  const { id } = await customer.addEndpoint((await startReceiver(t)).url);
  const page = await open(t, await customer.link(`/endpoints/${id}`));
  await button(page, 'Send test').click();
  // A hidden page does not poll, so only the refusal can tell it of the suspension.
  await page.evaluate(() => void Object.defineProperty(document, 'hidden', { value: true }));
  await rest('PATCH', `/tenants/${customer.id}`, { suspended: true });
  await button(dialog(page), 'Send').click();
  await shows(page, 'This account is suspended');
  assert.equal(await link(page, 'Edit').count(), 0);
});
