import assert from 'node:assert/strict';
import { test } from 'node:test';
import { button, checkScreen, dialog, download, field, hasTitle, link, listsRows, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { consoleLink, create, Customer, eventually, rest } from './support/system';

const at = async (path: string, ...flags: string[]) => `${await consoleLink(...flags)}&path=${encodeURIComponent(path)}`;

const isSuspended = async ({ id }: Customer) => (await rest<{ suspended: boolean }>('GET', `/tenants/${id}`)).suspended;

void test('the overview counts traffic, and leads to what is failing', async (t) => {
  const page = await open(t, await consoleLink());
  await shows(page, 'No endpoints yet');
  const [healthy, failing] = [new Customer(), new Customer()];
  await healthy.addEndpoint((await startReceiver(t)).url);
  await failing.addEndpoint((await startReceiver(t, 500)).url, { name: 'Broken CRM', retry: { intervals: ['3h'] } });
  for (const customer of [healthy, healthy, healthy, failing]) await customer.publish('order.paid');

  await shows(page.locator('.figures'), '75%');
  await listsRows(page, 'Endpoints', ['Broken CRM']);
  await checkScreen(page);
  await page.getByRole('radio', { name: '30 days' }).check();
  await shows(page.locator('.figures'), '75%');
  await link(page, 'Healthy 1').click();
  await hasTitle(page, 'Endpoints');
  await listsRows(page, 'Endpoints', ['Warehouse']);
});

void test('a tenant is found, named, suspended and offboarded', async (t) => {
  const customer = new Customer();
  await customer.addEndpoint((await startReceiver(t)).url);
  const page = await open(t, await at('/tenants'));
  await page.getByRole('searchbox').fill(customer.id.slice(-8));
  await listsRows(page, 'Tenants', [customer.id]);
  await checkScreen(page);
  await rest('PATCH', `/tenants/${encodeURIComponent(customer.id)}`, { retention: '168h', metadata: { plan: '<b>gold</b>' } });
  await link(page, customer.id).click();
  for (const text of ['History is kept for', '168h', '<b>gold</b>']) await shows(page, text);

  await button(page, 'Rename').click();
  await field(dialog(page), 'Name').fill('x'.repeat(201));
  await button(dialog(page), 'Save').click();
  await dialog(page).locator('input[aria-invalid]').waitFor();
  await field(dialog(page), 'Name').fill('Padaria <b>São João</b>');
  await button(dialog(page), 'Save').click();
  await hasTitle(page, 'Padaria <b>São João</b>');

  await button(page, 'Suspend').click();
  assert.equal(await isSuspended(customer), false);
  await button(dialog(page), 'Suspend').click();
  await shows(page, 'This tenant is suspended.');
  assert.equal(await isSuspended(customer), true);
  await checkScreen(page);
  await button(page, 'Lift suspension').click();
  await button(dialog(page), 'Lift suspension').click();
  await button(page, 'Suspend').waitFor();
  assert.equal(await isSuspended(customer), false);

  await button(page, 'Offboard').click();
  assert.equal(await button(dialog(page), 'Offboard').isEnabled(), false);
  await dialog(page).getByRole('textbox').fill(customer.id);
  await button(dialog(page), 'Offboard').click();
  await shows(page, 'No endpoints yet');
  assert.deepEqual(await customer.endpoints(), []);
});

void test("a link to a tenant's portal is made and revoked", async (t) => {
  const customer = new Customer();
  await customer.addEndpoint((await startReceiver(t)).url);
  const page = await open(t, await at(`/tenants/${customer.id}`));
  await button(page, 'Create a link').click();
  await field(dialog(page), 'Read-only').check();
  await button(dialog(page), 'Create a link').click();
  const portal = await open(t, await dialog(page).locator('code').innerText());
  await listsRows(portal, 'Endpoints', ['Warehouse']);
  assert.equal(await link(portal, 'Add endpoint').count(), 0);

  await button(dialog(page), 'Done').click();
  await page.getByRole('button', { name: 'Revoke tok_' }).click();
  await button(dialog(page), 'Revoke').click();
  await shows(page, 'No live tokens');
  await shows(portal, 'Your session has ended');
});

void test('one search looks across tenants', async (t) => {
  const [first, second] = [new Customer(), new Customer()];
  await first.addEndpoint((await startReceiver(t)).url, { name: 'Zeppelin stock' });
  await rest('PATCH', `/tenants/${second.id}`, { name: 'Zeppelin Ltd' });
  const { id } = await first.publish('order.paid', '{}', ['Zeppelin']);
  await second.publish('invoice.issued', '{"item":"Zeppelin"}');

  const page = await open(t, await at('/search'));
  const group = (name: string) => page.locator('section').filter({ has: page.getByRole('heading', { name, exact: true }) });
  await page.getByRole('searchbox').fill('Zeppelin');
  await listsRows(page, 'Tenants', ['Zeppelin Ltd']);
  await listsRows(page, 'Endpoints', ['Zeppelin stock']);
  await listsRows(group('Events with this tag'), 'Events', ['order.paid']);
  await listsRows(group('Events with this text in the payload'), 'Events', ['invoice.issued']);
  await checkScreen(page);
  await page.getByRole('searchbox').fill(id);
  await listsRows(page, 'Deliveries', ['order.paid']);
  await page.getByRole('searchbox').fill('x'.repeat(300));
  await shows(page, 'Nothing matches');
});

void test('usage is summed for each tenant, and saved as CSV that holds no formula', async (t) => {
  const tenant = '=SUM(1,"2")';
  for (let i = 0; i < 7; i++) await rest('POST', '/events', { tenant, field: 'order.paid', payload: { n: i } });
  await eventually(async () => {
    const rows = await rest<{ events: number }[]>('GET', `/usage?tenant=${encodeURIComponent(tenant)}`);
    assert.equal(rows.reduce((sum, { events }) => sum + events, 0), 7);
  });

  const page = await open(t, await at('/usage'));
  const busiest = page.getByRole('table', { name: 'By tenant' }).locator('tbody tr').first();
  await eventually(async () => assert.deepEqual(await busiest.getByRole('cell').allInnerTexts(), [tenant, '7', '0', '0', '0', '0', '49 B']));
  await checkScreen(page);
  await link(page, tenant).click();
  await page.getByRole('table', { name: 'By day' }).waitFor();
  assert.match(
    await download(page, 'Download CSV'),
    /^\uFEFFstart,tenant,events,deliveries,succeeded,failed,attempts,bytes,tenantName\r\n([\d-]+T00:00:00\.000Z,"'=SUM\(1,""2""\)",\d,0,0,0,0,\d+,""\r\n){1,2}$/,
  );
});

void test('a user whose role only reads is offered no action', async (t) => {
  const customer = new Customer();
  await customer.addEndpoint((await startReceiver(t)).url);
  await customer.token();
  const [apiGroup, metadata] = ['rbac.authorization.k8s.io', { name: 'support' }];
  const rules = [
    { apiGroups: ['history.entrega.dev'], resources: ['webhookevents'], verbs: ['list'] },
    { apiGroups: ['history.entrega.dev'], resources: ['consoletokens'], verbs: ['create'] },
  ];
  await create({ apiVersion: `${apiGroup}/v1`, kind: 'Role', metadata, rules });
  await create({ apiVersion: `${apiGroup}/v1`, kind: 'RoleBinding', metadata, roleRef: { apiGroup, kind: 'Role', ...metadata }, subjects: [{ apiGroup, kind: 'User', ...metadata }] });

  const page = await open(t, await eventually(() => at(`/tenants/${customer.id}`, '--as=support')));
  await listsRows(page, 'Endpoints', ['Warehouse']);
  await shows(page, 'Read and manage');
  assert.deepEqual(await page.getByRole('main').getByRole('button').evaluateAll((all) => all.map(({ ariaLabel, textContent }) => ariaLabel ?? textContent)), ['Copy ID']);
  assert.equal(await link(page, 'Add endpoint').count(), 0);
});
