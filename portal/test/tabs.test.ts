import assert from 'node:assert/strict';
import { test, type TestContext } from 'node:test';
import type { Page } from 'playwright-core';
import { button, checkScreen, hasTitle, link, open, shows } from './support/browser';
import { startProduct, withoutSignInUrl } from './support/product';
import { startReceiver } from './support/receiver';
import { consoleLink, Customer, eventually, setting } from './support/system';

const portal = `${setting('ENTREGA_URL')}/portal/`;
const withControl = { modifiers: ['ControlOrMeta' as const] };

async function customerWith(t: TestContext, name: string) {
  const customer = new Customer();
  const { id } = await customer.addEndpoint((await startReceiver(t)).url, { name });
  return { customer, id };
}

async function tabOpenedBy(page: Page, act: () => Promise<unknown>): Promise<Page> {
  const [tab] = await Promise.all([page.context().waitForEvent('page'), act()]);
  return tab;
}

async function newTab(page: Page, url: string): Promise<Page> {
  const tab = await page.context().newPage();
  await tab.goto(url);
  return tab;
}

async function returnPath(page: Page): Promise<string | null> {
  const address = new URL((await link(page, 'Sign in').getAttribute('href')) ?? '');
  assert.equal(address.origin + address.pathname, `${setting('PARENT_ORIGIN')}/portal`);
  return address.searchParams.get('path');
}

void test('a row opens in a new tab, however that is asked for, and signing out ends every tab', async (t) => {
  const { customer, id } = await customerWith(t, 'Acme orders');
  const page = await open(t, await customer.link());
  const [name, cell] = [link(page, 'Acme orders'), page.getByRole('cell', { name: 'All events' })];
  const tabs: Page[] = [];
  for (const act of [
    () => name.click(withControl),
    () => cell.click(withControl),
    () => cell.click({ button: 'middle' }),
    // The browser's own menu cannot be driven, so this does what its "Open link in new tab" does.
    () => name.dispatchEvent('contextmenu').then(() => newTab(page, `${portal}#/endpoints/${id}`)),
  ]) {
    const tab = await tabOpenedBy(page, act);
    await hasTitle(tab, 'Acme orders');
    assert.doesNotMatch(await tab.evaluate<string>('JSON.stringify([location.href, history.state, sessionStorage, localStorage])'), /etk_/);
    await hasTitle(page, 'Endpoints');
    tabs.push(tab);
  }
  await button(page, 'Sign out').click();
  for (const tab of tabs) await shows(tab, 'Your session has ended');
});

void test("a colleague's link signs in through the product and comes back, and never takes the session of another tab", async (t) => {
  const [acme, globex] = await Promise.all([customerWith(t, 'Acme orders'), customerWith(t, 'Globex stock')]);
  await startProduct(t, globex.customer);
  const page = await open(t, await acme.customer.link());
  await hasTitle(await tabOpenedBy(page, () => link(page, 'Acme orders').click(withControl)), 'Acme orders');
  // An offer serves one tab, at one address.
  const again = await newTab(page, `${portal}#/endpoints/${acme.id}`);
  await shows(again, 'Sign in to see this page');
  await link(page, 'Acme orders').dispatchEvent('contextmenu');

  const path = `/endpoints/${globex.id}/deliveries?status=failed&field=a%26b`;
  const tab = await newTab(page, `${portal}#${path}`);
  await shows(tab, 'Sign in to see this page');
  await checkScreen(tab);
  await link(tab, 'Sign in').click();
  await hasTitle(tab, 'Globex stock');
  assert.equal(tab.url(), `${portal}#${path}`);
  assert.doesNotMatch(await again.content(), /Acme orders/);
});

void test('the way back is a screen of the portal, with no token and no search of an earlier session', async (t) => {
  const { customer } = await customerWith(t, 'Acme orders');
  const { token, portalUrl } = await customer.token();
  const page = await open(t, 'about:blank');
  for (const [hash, path] of [
    ['#//elsewhere.example/x', '/elsewhere.example/x'],
    ['#/\\elsewhere.example', '/%5Celsewhere.example'],
    [`#/events?token=${token}&q=${token}&tag=a`, '/events?tag=a'],
    [`#/token=${token}`, null],
  ] as const) {
    assert.equal(await returnPath(await newTab(page, portal + hash)), path);
  }

  await page.goto(`${portalUrl}&path=${encodeURIComponent('/events?q=acme-merger')}`);
  await hasTitle(page, 'Events');
  await button(page, 'Sign out').click();
  assert.equal(await returnPath(page), '/events');
});

void test("a console that has ended does not offer the customers' sign-in", async (t) => {
  const page = await open(t, await consoleLink());
  await button(page, 'Sign out').click();
  await shows(page, 'You have signed out');
  assert.equal(await link(page, 'Sign in').count(), 0);
});

void test('from a frame a new tab signs in through the product, and without a sign-in URL the row opens in place', async (t) => {
  const { customer } = await customerWith(t, 'Acme orders');
  const product = await startProduct(t, customer);
  const page = await open(t, `${product.url}/webhooks`);
  const frame = () => eventually(() => page.mainFrame().childFrames()[0] ?? assert.fail('the page has no frame'));
  const tab = await tabOpenedBy(page, async () => link(await frame(), 'Acme orders').click(withControl));
  await link(tab, 'Sign in').click();
  await hasTitle(tab, 'Acme orders');

  await withoutSignInUrl(page);
  await page.reload();
  await link(await frame(), 'Acme orders').click(withControl);
  await hasTitle(await frame(), 'Acme orders');
  assert.equal(page.context().pages().length, 2);
});

void test("an address that only the console has does not offer the customers' sign-in", async (t) => {
  const page = await open(t, `${portal}#/tenants/acme`);
  await button(page, 'Sign in').waitFor();
  assert.equal(await link(page, 'Sign in').count(), 0);

  // Without an OpenID provider, only kubectl opens the console.
  await withoutSignInUrl(page);
  await page.reload();
  await shows(page, 'kubectl entrega console');
  assert.equal(await link(page, 'Sign in').or(button(page, 'Sign in')).count(), 0);
});

void test('a browser that refuses channels between tabs still shows the portal, in a frame too', async (t) => {
  const { customer } = await customerWith(t, 'Acme orders');
  const product = await startProduct(t, customer);
  const page = await open(t, `${product.url}/account`);
  // Firefox does this wherever cookies are blocked.
  await page.context().addInitScript('window.BroadcastChannel = function () { throw new DOMException("The operation is insecure.", "SecurityError"); }');
  await link(page, 'Embedded').click();
  await page.frameLocator('iframe').getByRole('link', { name: 'Acme orders' }).waitFor();

  await page.goto(await customer.link());
  const tab = await tabOpenedBy(page, () => link(page, 'Acme orders').click(withControl));
  await shows(tab, 'Sign in to see this page');
  await button(page, 'Sign out').click();
  await shows(page, 'You have signed out');
});
