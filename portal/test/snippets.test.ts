import assert from 'node:assert/strict';
import { test, type TestContext } from 'node:test';
import type { Page } from 'playwright-core';
import { checkScreen, field, open, shows } from './support/browser';
import { startReceiver, type Received } from './support/receiver';
import { languagesToRun, runSnippet, type Trial } from './support/snippets';
import { Customer, eventually, rest } from './support/system';

const legacySecret = 'whsec_not-base64!_legacy_value';
const secrets = [legacySecret, 'whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw', 'whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaS', 'MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLQ==', 'um segredo só nosso'];

/** Makes an endpoint, and returns the request that it is sent once `prepare` has run. */
async function sentTo(t: TestContext, settings: object, prepare?: (id: string) => Promise<unknown>) {
  const [customer, receiver] = [new Customer(), await startReceiver(t)];
  const endpoint = await customer.addEndpoint(receiver.url, settings);
  await prepare?.(endpoint.id);
  await customer.publish('order.paid', '{"note":"ação"}');
  const request = await eventually(() => receiver.requests[0] ?? assert.fail('nothing has arrived'));
  return { key: endpoint.publicKey ?? endpoint.secret, request, open: async () => open(t, await customer.link(`/endpoints/${endpoint.id}/signing`)) };
}

const withHeader = (request: Received, name: string, value: string): Received => ({ ...request, headers: { ...request.headers, [name]: value } });

/** Runs the code on the page in each language. It must accept the genuine requests, and refuse the forged ones and some more. */
async function checkCode(page: Page, languages: string[], header: string, genuine: Trial[], forged: Trial[] = []) {
  const [key, request] = genuine[0] ?? assert.fail('there is no request');
  const refused: Trial[] = [
    ...forged,
    [key, { ...request, body: Buffer.from('{}') }],
    [key, withHeader(request, header.toLowerCase(), '')],
    [key, { ...request, headers: {} }],
  ];
  for (const language of languages) {
    await page.getByRole('radio', { name: language, exact: true }).check();
    await eventually(() => assert.equal(new URLSearchParams(page.url().split('?')[1]).get('code') ?? 'Node.js', language));
    const code = await page.getByRole('group', { name: 'Verification code' }).textContent();
    assert.ok(code?.toLowerCase().includes(header.toLowerCase()), `${language} does not read ${header}`);
    assert.deepEqual(await runSnippet(language, code ?? '', [...genuine, ...refused]), [...genuine.map(() => true), ...refused.map(() => false)], `${language}, ${header}`);
  }
}

const languages = languagesToRun('Node.js', 'Python', 'Go');

void test('the code reads every kind of secret as the dispatcher does', async (t) => {
  const signatures = [{ preset: 'svix' }];
  const sent = [];
  for (const secret of secrets) sent.push(await sentTo(t, { secret, signatures }));
  const trials = sent.map(({ key, request }): Trial => [key, request]);
  const others = trials.slice(1).map(([, request]): Trial => [legacySecret, request]);
  await checkCode(await (await sentTo(t, {})).open(), languages, 'webhook-signature', trials, others);
  await checkCode(await (sent[0] ?? assert.fail()).open(), languages, 'svix-signature', trials, others);
});

void test("the code checks the endpoint's own header, with either secret of a rotation", async (t) => {
  const next = 'the secret that comes next';
  const signatures = [{ preset: 'stripe', header: 'Acme-Signature' }, { preset: 'github' }];
  const { key, request, open } = await sentTo(t, { secret: legacySecret, signatures }, (id) => rest('POST', `/webhook-endpoints/${id}/rotate-secret`, { secret: next }));
  const page = await open();
  await shows(page, 'Each request is signed in Acme-Signature, X-Hub-Signature-256, and webhook-signature.');
  await checkScreen(page);
  await checkCode(page, languages, 'Acme-Signature', [[key, request], [next, request]], [[key, withHeader(request, 'webhook-timestamp', '1')]]);

  await field(page, 'Signature to check').selectOption('X-Hub-Signature-256');
  await shows(page, 'does not cover the time');
  await shows(page, 'Only the newest secret');
  await checkScreen(page);
  await checkCode(page, languages, 'X-Hub-Signature-256', [[next, request]], [[key, request]]);

  await field(page, 'Signature to check').selectOption('webhook-signature');
  await shows(page.getByRole('group', { name: 'Verification code' }), 'v1,');
  await checkCode(page, ['Node.js'], 'webhook-signature', [[key, request], [next, request]]);
});

void test('the code follows each preset, and a layout with every placeholder and awkward text', async (t) => {
  const content = '"$a #$b @c \\u000a \\ é😀\uFEFF\r\n\t{id}:{deliveryId}|{field}{body}\'{timestampRFC3339}@timed ';
  const own = { header: 'X-Own', algorithm: 'hmac-sha512', content, item: 'sha512{signature}', value: '{timestamp}{items}abc' };
  const custom = await sentTo(t, { signatures: [own, { header: 'X-Old', algorithm: 'hmac-sha1', encoding: 'base64', content: '{body}{timestamp}' }], batch: { maxWait: '10ms' } });
  const presets = await sentTo(t, { signatures: ['slack', 'shopify', 'convoy', 'outpost'].map((preset) => ({ preset })) });
  for (const [{ key, request, open }, headers] of [
    [custom, ['X-Own', 'X-Old']],
    [presets, ['X-Slack-Signature', 'X-Shopify-Hmac-Sha256', 'X-Convoy-Signature', 'x-outpost-signature']],
  ] as const) {
    const page = await open();
    for (const header of headers) {
      await field(page, 'Signature to check').selectOption(header);
      await shows(page.getByRole('group', { name: 'Verification code' }), header.toLowerCase());
      await checkCode(page, request === custom.request ? languages : ['Node.js'], header, [[key, request]]);
    }
  }
});

void test("the code reads the delivery's headers under the installation's prefix", async (t) => {
  const { key, request, open } = await sentTo(t, { signatures: [{ header: 'X-Own', content: '{deliveryId}.{field}.{timestamp}.{body}' }] });
  // This suite's dispatcher has the default prefix, so the reply and the request are both given another.
  const page = await open();
  await page.route('**/signatures', async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, body: (await response.text()).replace('X-Joinotify', 'X-Acme') });
  });
  await page.reload();
  const headers = Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name.replace('x-joinotify', 'x-acme'), value]));
  await checkCode(page, ['Node.js'], 'X-Own', [[key, { ...request, headers }]], [[key, request]]);
});

void test("the code checks an Ed25519 endpoint's requests", async (t) => {
  const [{ key, request, open }, other] = [await sentTo(t, { signingKeyType: 'Ed25519' }), await sentTo(t, { signingKeyType: 'Ed25519' })];
  // Python's code needs the package cryptography.
  const offered = languagesToRun('Node.js', 'Go').filter((language) => !['Ruby', 'Java'].includes(language));
  await checkCode(await open(), offered, 'webhook-signature', [[key, request]], [[other.key, request]]);
});
