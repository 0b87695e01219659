import assert from 'node:assert/strict';
import { test, type TestContext } from 'node:test';
import type { Page } from 'playwright-core';
import { button, checkScreen, dialog, field, hasTitle, link, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { create, Customer, eventually, rest, setting } from './support/system';

const portal = `${setting('ENTREGA_URL')}/portal/`;
const namespace = setting('ENTREGA_NAMESPACE');

const read = { apiGroups: ['history.entrega.dev'], resources: ['webhookevents'], verbs: ['list'] };
const manage = { apiGroups: ['entrega.dev'], resources: ['webhookendpoints'], verbs: ['create', 'update', 'delete'] };

for (const [name, rules] of Object.entries({ support: [read], admins: [read, manage] })) {
  const apiVersion = 'rbac.authorization.k8s.io/v1';
  await create({ apiVersion, kind: 'Role', metadata: { name }, rules });
  await create({ apiVersion, kind: 'RoleBinding', metadata: { name }, roleRef: { kind: 'Role', name }, subjects: [{ kind: 'Group', name: `sso:${name}` }] });
}

/** Fills in the provider's form. */
async function logIn(page: Page, email: string, groups: string): Promise<void> {
  await page.locator('[name=email]').fill(email);
  await page.locator('[name=groups]').fill(groups);
  await button(page, 'Log in').click();
}

async function signIn(t: TestContext, path: string, email: string, groups: string): Promise<Page> {
  const page = await open(t, `${portal}#${path}`);
  await button(page, 'Sign in').click();
  await logIn(page, email, groups);
  await button(page, namespace).click();
  return page;
}

void test('a user who may only read signs in, comes back to their screen, and sees tenants by name', async (t) => {
  const customer = new Customer();
  await customer.addEndpoint((await startReceiver(t)).url);
  await rest('PATCH', `/tenants/${customer.id}`, { name: 'Padaria São João', contacts: ['ops@padaria.example', 'ana@padaria.example'] });

  const page = await open(t, `${portal}?lang=en#/endpoints`, { locale: 'es' });
  await checkScreen(page);
  await button(page, 'Team console').click();
  await logIn(page, 'sam@shop.example', 'support');
  await shows(page, 'You are signed in as sam@shop.example.');
  assert.equal(page.url(), `${portal}?lang=en#/endpoints`);
  assert.deepEqual(await page.getByRole('group', { name: 'Choose a namespace' }).getByRole('button').allInnerTexts(), [namespace]);
  await field(page, 'Another namespace').fill(setting('OTHER_NAMESPACE'));
  await button(page, 'Open').click();
  await shows(page, `You may not read ${setting('OTHER_NAMESPACE')}`);
  await page.getByText('Your names in RBAC').click();
  await shows(page, 'sso:support');
  await checkScreen(page);

  await button(page, namespace).click();
  await hasTitle(page, 'Endpoints');
  await shows(page, 'You have read-only access.');
  await link(page, 'Padaria São João').waitFor();
  assert.equal(await link(page, 'Add endpoint').count(), 0);
  await link(page, 'Tenants').click();
  await shows(page.getByRole('row').filter({ hasText: customer.id }), 'ops@padaria.example');
  await checkScreen(page);
  await link(page, 'Access').click();
  await shows(page.getByRole('row').filter({ hasText: 'This session' }), 'sso:id-sam@shop.example');
  assert.equal(await page.getByRole('button', { name: 'Revoke' }).count(), 0);

  await button(page, 'Sign out').click();
  await shows(page, 'You have signed out');
  await button(page, 'Sign in').waitFor();
  assert.deepEqual(await rest('GET', '/console-tokens'), []);
});

void test("a user who may manage changes a tenant under their own name, and revokes another's session", async (t) => {
  const customer = new Customer();
  await customer.addEndpoint((await startReceiver(t)).url);
  const reader = await signIn(t, '/overview', 'sam@shop.example', 'support');
  await shows(reader, 'You have read-only access.');

  const page = await signIn(t, `/tenants/${customer.id}`, 'ana@shop.example', 'admins');
  await button(page, 'Rename').click();
  await field(dialog(page), 'Name').fill('Globex');
  await button(dialog(page), 'Save').click();
  await hasTitle(page, 'Globex');
  const lines = await rest<{ action: string; actor: string }[]>('GET', `/audit?tenant=${customer.id}`);
  assert.equal(lines.find(({ action }) => action === 'tenant.updated')?.actor, 'user:sso:id-ana@shop.example');

  await link(page, 'Access').click();
  const sam = page.getByRole('row').filter({ hasText: 'sam@shop.example' });
  await shows(sam, 'Read-only');
  await checkScreen(page);
  await sam.getByRole('button', { name: 'Revoke' }).click();
  await button(dialog(page), 'Revoke').click();
  await eventually(async () => assert.equal(await sam.count(), 0));
  await shows(reader, 'Your session has ended');
});

void test("the provider's answer signs in no other browser, and none a second time", async (t) => {
  const page = await open(t, `${portal}#/overview`);
  await checkScreen(page);
  await button(page, 'Sign in').click();
  await button(page, 'Cancel').click();
  await shows(page, 'Your identity provider answered: access_denied');
  await checkScreen(page);

  await button(page, 'Sign in').click();
  const [answer] = await Promise.all([page.waitForRequest((request) => request.url().includes('code=')), logIn(page, 'eve@shop.example', '')]);
  await shows(page, 'You may read none of the namespaces');
  await shows(await open(t, answer.url()), 'not started in this tab');
  await page.goto(answer.url());
  await shows(page, 'not started in this tab');
});
