import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { after, test } from 'node:test';
import type { Frame, Page } from 'playwright-core';
import { button, field, hasTitle, link, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { Customer, eventually, rest, setting } from './support/system';

interface Message {
  type: string;
  height?: number;
  expiresAt?: string;
}

const listed = setting('PARENT_ORIGIN');
const unlisted = listed.replace('localhost', '127.0.0.1');

// The product's page frames the address in its own fragment, and keeps the messages that it gets.
const product = createServer((_, response) => {
  response.setHeader('Content-Type', 'text/html');
  response.end(`<!doctype html><iframe width="900" height="600"></iframe><script>
    const messages = [];
    addEventListener('message', ({ data }) => messages.push(data));
    document.querySelector('iframe').src = decodeURIComponent(location.hash.slice(1));
  </script>`);
});
await once(product.listen(Number(new URL(listed).port), '127.0.0.1'), 'listening');
after(() => product.close().closeAllConnections());

const frameOf = (page: Page): Frame => page.mainFrame().childFrames()[0] ?? assert.fail('the page has no frame');

const lastMessage = (page: Page, type: string): Promise<Message> =>
  eventually(async () => (await page.evaluate<Message[]>('messages')).findLast((message) => message.type === type) ?? assert.fail(`no ${type} yet`));

void test('in a frame without cookies it works, and tells its parent its height and when the token ends', async (t) => {
  const customer = new Customer();
  await customer.addEndpoint((await startReceiver(t)).url);
  const { id, portalUrl } = await customer.token();
  const page = await open(t, `${listed}/#${encodeURIComponent(portalUrl)}`);
  const frame = frameOf(page);
  await shows(frame, 'Warehouse');
  const cookie = await frame.evaluate(() => {
    document.cookie = 'probe=1; SameSite=None; Secure';
    return document.cookie;
  });
  assert.equal(cookie, '', 'third-party cookies are not blocked');
  assert.ok(Date.parse((await lastMessage(page, 'entrega:ready')).expiresAt ?? '') > Date.now());

  const { height = 0 } = await lastMessage(page, 'entrega:height');
  await link(frame, 'Warehouse').click();
  await hasTitle(frame, 'Warehouse');
  await eventually(async () => assert.ok(((await lastMessage(page, 'entrega:height')).height ?? 0) > height));

  await rest('DELETE', `/tenants/${customer.id}/tokens/${id}`);
  await lastMessage(page, 'entrega:expired');
  await shows(frame, 'Your session has ended');
});

void test('a new link renews the session, and keeps what was typed', async (t) => {
  const customer = new Customer();
  const first = await customer.token();
  const page = await open(t, `${listed}/#${encodeURIComponent(first.portalUrl)}`);
  const frame = frameOf(page);
  await link(frame, 'Add endpoint').click();
  await field(frame, 'URL').fill((await startReceiver(t)).url);
  const { expiresAt } = await lastMessage(page, 'entrega:ready');
  await page.locator('iframe').evaluate((element, url) => element.setAttribute('src', url), await customer.link('', { expiresIn: '2h' }));
  await eventually(async () => assert.notEqual((await lastMessage(page, 'entrega:ready')).expiresAt, expiresAt));
  await rest('DELETE', `/tenants/${customer.id}/tokens/${first.id}`);
  await button(frame, 'Create endpoint').click();
  await shows(frame, 'Endpoint created');
});

void test('only a listed origin may frame the page or call REST', async (t) => {
  const { token, portalUrl } = await new Customer().token();
  const call = (page: Page) =>
    page.evaluate(
      ([url, bearer]) => fetch(`${url}/me`, { headers: { Authorization: `Bearer ${bearer}` } }).then(({ status }) => status, () => 'refused'),
      [setting('ENTREGA_URL'), token] as const,
    );
  assert.equal(await call(await open(t, `${listed}/#about:blank`)), 200);

  const page = await open(t, `${unlisted}/#${encodeURIComponent(portalUrl)}`);
  assert.equal(await call(page), 'refused');
  await eventually(() => assert.match(frameOf(page).url(), /^chrome-error:/));
  assert.deepEqual(await page.evaluate('messages'), []);
});
