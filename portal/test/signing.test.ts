import assert from 'node:assert/strict';
import { test } from 'node:test';
import type { Page } from 'playwright-core';
import { Webhook, WebhookAsymmetric } from 'standardwebhooks';
import { button, checkScreen, dialog, field, open, shows } from './support/browser';
import { startReceiver, type Received, type Receiver } from './support/receiver';
import { Customer, endpoint, eventually, rest } from './support/system';

const shownKey = (page: Page) => page.getByText(/^wh(sec|pk)_\S{20,}$/).innerText();

async function copied(page: Page, what: string): Promise<string> {
  await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  await page.evaluate(() => navigator.clipboard.writeText(''));
  await button(page, `Copy ${what}`).click();
  return eventually(async () => (await page.evaluate(() => navigator.clipboard.readText())) || assert.fail('the clipboard is empty'));
}

/** Runs the Node.js code that the page offers. */
async function shownVerifier(page: Page): Promise<(key: string, request: Received) => boolean> {
  const code = await copied(page, 'Verification code');
  const { verify } = (await import(`data:text/javascript,${encodeURIComponent(code)}`)) as { verify: (key: string, headers: object, body: Buffer) => boolean };
  return (key, { headers, body }) => verify(key, headers, body);
}

async function nextRequest(customer: Customer, receiver: Receiver): Promise<Received> {
  receiver.requests = [];
  await customer.publish('order.paid', '{"note":"ação"}');
  return eventually(() => receiver.requests[0] ?? assert.fail('nothing has arrived'));
}

void test('the secret is shown, copied and rotated, and the code verifies with it', async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t);
  const { id, secret } = await customer.addEndpoint(receiver.url);
  const page = await open(t, await customer.link(`/endpoints/${id}/signing`));
  assert.equal(await copied(page, 'Signing secret'), secret);
  assert.equal(await page.getByText(secret).count(), 0);
  await button(page, 'Show').click();
  assert.equal(await shownKey(page), secret);
  await checkScreen(page);

  const verify = await shownVerifier(page);
  assert.equal(verify(secret, await nextRequest(customer, receiver)), true);

  await button(page, 'Rotate').click();
  await field(dialog(page), 'Stop signing with the old one').selectOption({ label: 'Now' });
  await button(dialog(page), 'Rotate').click();
  await shows(page, 'Secret rotated');
  const [rotated, request] = [await shownKey(page), await nextRequest(customer, receiver)];
  assert.deepEqual([verify(rotated, request), verify(secret, request)], [true, false]);

  await page.getByText('Python', { exact: true }).click();
  await shows(page, 'compare_digest');
});

void test('an Ed25519 endpoint shows its public key, and the code verifies with it', async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t);
  const { id } = await customer.addEndpoint(receiver.url, { signingKeyType: 'Ed25519' });
  const page = await open(t, await customer.link(`/endpoints/${id}/signing`));
  const [key, verify, request] = [await shownKey(page), await shownVerifier(page), await nextRequest(customer, receiver)];
  assert.deepEqual([verify(key, request), verify(key, { ...request, body: Buffer.from('{}') })], [true, false]);
});

void test("npm's standardwebhooks verifies both kinds of key, the old and the new one during a rotation", async (t) => {
  for (const signingKeyType of ['HMAC', 'Ed25519']) {
    const customer = new Customer();
    const receiver = await startReceiver(t);
    const created = await customer.addEndpoint(receiver.url, { signingKeyType });
    const newSecret = await rest<{ secret: string }>('POST', `/webhook-endpoints/${created.id}/rotate-secret`);
    const rotated = await eventually(async () => {
      const now = { ...(await endpoint(created.id)), ...newSecret };
      assert.notEqual(now.publicKey ?? now.secret, created.publicKey ?? created.secret);
      return now;
    });
    const { headers, body } = await nextRequest(customer, receiver);
    for (const { secret, publicKey } of [created, rotated]) {
      const library = publicKey ? new WebhookAsymmetric(created.id, [publicKey]) : new Webhook(secret);
      assert.deepEqual(library.verify(body, headers as Record<string, string>), { note: 'ação' });
      assert.throws(() => library.verify('{}', headers as Record<string, string>), /No matching signature/);
    }
  }
});
