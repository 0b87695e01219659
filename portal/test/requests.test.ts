import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { test, type TestContext } from 'node:test';
import { promisify } from 'node:util';
import type { Page } from 'playwright-core';
import { button, checkScreen, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { Customer, eventually, rest } from './support/system';

const markup = '<img src=x onerror=alert(1)>';
const group = (page: Page, name: string) => page.getByRole('group', { name, exact: true }).filter({ visible: true });

/** Waits until an event's one delivery has made so many attempts, and opens its page. */
async function openDelivery(t: TestContext, customer: Customer, eventId: string, attempts = 1, token: object = {}): Promise<Page> {
  const id = await eventually(async () => {
    const [delivery] = await rest<{ id: string; attempt: number }[]>('GET', `/webhook-endpoints/deliveries?eventId=${eventId}`);
    assert.equal(delivery?.attempt, attempts);
    return delivery.id;
  });
  return open(t, await customer.link(`/deliveries/${id}`, token), { permissions: ['clipboard-read', 'clipboard-write'] });
}

void test('a delivery shows what each attempt sent, after the transform of that time, beside what came back', async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t, 503, '{"error":"down for a deploy"}');
  receiver.headers = { 'X-Request-Id': 'req-7', 'X-Note': markup, 'Set-Cookie': 'session=1' };
  const { id } = await customer.addEndpoint(receiver.url, { transform: { body: '{"order": payload.id}' }, headers: { 'X-Shop': 'shop-key' }, retry: { intervals: ['3h'] } });
  const event = await customer.publish('order.paid', '{"id":7,"card":"4242"}');
  await openDelivery(t, customer, event.id);
  await rest('PATCH', `/webhook-endpoints/${id}`, { transform: { body: '{"number": payload.id}' } });
  await rest('POST', `/webhook-endpoints/${id}/retry`);

  const page = await openDelivery(t, customer, event.id, 2);
  await shows(group(page, 'Request body'), '"number": 7');
  for (const text of ['X-Shop: [hidden]', String(receiver.requests[1]?.headers['webhook-signature'])]) await shows(group(page, 'Request headers'), text);
  for (const text of ['x-request-id: req-7', markup]) await shows(group(page, 'Response headers'), text);
  await shows(group(page, 'Payload as published'), '"4242"');
  assert.doesNotMatch(await page.locator('main').innerText(), /shop-key|session=1/);
  assert.equal(await page.locator('main img').count(), 0);
  await checkScreen(page);
  const [request, response] = await Promise.all([group(page, 'Request headers').boundingBox(), group(page, 'Response headers').boundingBox()]);
  assert.ok(request && response && response.x > request.x + request.width && response.y < request.y + request.height);
  await page.getByText('Attempt 1').click();
  await shows(group(page, 'Request body'), '"order": 7');

  const reading = await openDelivery(t, customer, event.id, 2, { scopes: ['read'] });
  await shows(group(reading, 'Request headers'), 'Webhook-Signature: [hidden]');
});

const awkward = `it's "$HOME" \`id\` $(id) \\n 100% !! é`;
const text = { contentType: 'text/plain', body: 'payload.text', headers: { 'X-Note': 'payload.note', 'X-Empty': '""' } };

for (const [name, transform, payload] of [
  ['quotes', { headers: text.headers }, { note: awkward }],
  ['a leading @', text, { text: '@body', note: 'a' }],
  ['control characters', text, { text: `-${awkward}\r\n\u0000\u001b[2J\u00037\u202e\n`, note: `a\tb ${awkward}` }],
  ['a body too long for an argument', text, { text: awkward.repeat(5000), note: 'a' }],
] as const) {
  void test(`the curl command sends the same request, with ${name}`, async (t) => {
    const customer = new Customer();
    const receiver = await startReceiver(t);
    await customer.addEndpoint(`${receiver.url}?a[1]='x'&b={1,2}`, { transform });
    const page = await openDelivery(t, customer, (await customer.publish('order.paid', JSON.stringify(payload))).id);
    await button(page, 'Copy as curl').click();
    await page.getByText('Copied').waitFor();
    const command = await page.evaluate(() => navigator.clipboard.readText());
    assert.doesNotMatch(command.replaceAll('\n', ''), /[\p{Cc}\p{Bidi_Control}]/u);

    for (const shell of ['sh', 'bash']) {
      const run = promisify(execFile)(shell, { env: { PATH: process.env.PATH } });
      run.child.stdin?.end(command);
      await run;
    }
    const [first, ...again] = receiver.requests.map(({ url, headers, body }) => ({ url, headers: { ...headers }, body }));
    assert.deepEqual(again, [first, first]);
  });
}

void test('a batch is shown whole, and not at all once one of its events is erased', async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t);
  await customer.addEndpoint(receiver.url, { batch: { maxEvents: 2, maxWait: '5m' } });
  const other = await customer.publish('order.paid', '"to be erased"');
  const page = await openDelivery(t, customer, (await customer.publish('order.shipped')).id);
  await shows(group(page, 'Request body'), 'to be erased');
  await rest('DELETE', `/events/${other.id}`);
  await page.reload();
  await shows(page, 'This request cannot be shown.');
  assert.equal(await button(page, 'Copy as curl').count(), 0);
});
