import assert from 'node:assert/strict';
import { test, type TestContext } from 'node:test';
import type { Frame, Page } from 'playwright-core';
import { button, checkScreen, field, hasTitle, link, open, openWithPageCache, shows } from './support/browser';
import { documented, releasedEmbedding, startProduct } from './support/product';
import { startReceiver } from './support/receiver';
import { consoleLink, Customer, eventually, rest, setting } from './support/system';

async function customerWith(t: TestContext, name: string): Promise<Customer> {
  const customer = new Customer();
  await customer.addEndpoint((await startReceiver(t)).url, { name });
  return customer;
}

const twoCustomers = (t: TestContext) => Promise.all([customerWith(t, 'Acme orders'), customerWith(t, 'Globex stock')]);
const frameOf = (page: Page): Promise<Frame> => eventually(() => page.mainFrame().childFrames()[0] ?? assert.fail('the page has no frame'));
const setLink = (page: Page, url: string) => page.locator('iframe').evaluate((element, src) => element.setAttribute('src', src), url);
const statusOf = async (token = '') => (await fetch(`${setting('ENTREGA_URL')}/me`, { headers: { Authorization: `Bearer ${token}` } })).status;
const heard = (page: Page, type: string) => eventually(async () => assert.ok((await page.evaluate<string[]>('messages')).includes(type), `no ${type} yet`));

async function showSecret(scope: Page | Frame): Promise<void> {
  await link(scope, 'Acme orders').click();
  await link(scope, 'Signing').click();
  await button(scope, 'Show').click();
  await shows(scope, /^whsec_/);
}

/** Runs scripts in the page through Chromium itself, because Playwright loses track of a page that returns from the back-forward cache. */
async function evaluator(page: Page): Promise<(expression: string) => Promise<unknown>> {
  const devtools = await page.context().newCDPSession(page);
  return async (expression) => (await devtools.send('Runtime.evaluate', { expression, returnByValue: true, awaitPromise: true })).result.value as unknown;
}

// For the same reason, a frame is asked for its text by message.
const answerWithText = `addEventListener('message', ({ data, source }) => data === 'text?' && source.postMessage({ text: document.body?.textContent ?? '' }, '*'))`;
const textOfFrame = `new Promise((resolve) => {
  addEventListener('message', ({ data }) => 'text' in data && resolve(data.text));
  setTimeout(resolve, 1000, '');
  frames[0].postMessage('text?', '*');
})`;

for (const [how, opener] of [['loaded again', open], ['restored from the back-forward cache', openWithPageCache]] as const) {
  const cached = opener === openWithPageCache;

  void test(`Back shows the next customer their own session in a frame that is ${how}`, async (t) => {
    const [acme, globex] = await twoCustomers(t);
    const product = await startProduct(t, acme, releasedEmbedding);
    const page = await opener(t, `${product.url}/account`);
    const evaluate = await evaluator(page);
    await page.addInitScript(answerWithText);
    await link(page, 'Embedded').click();
    await showSecret(await frameOf(page));
    await link(page, 'Account').click();
    await page.waitForURL('**/account');
    product.customer = globex;
    const used: (string | undefined)[] = [];
    page.on('request', (request) => used.push(request.headers().authorization));

    // The second and third steps back are to entries that Acme made in the frame.
    for (let step = 0; step < 3; step++) {
      await evaluate('history.back()');
      await eventually(async () => assert.match(String(await evaluate(textOfFrame)), /Endpoints/));
      assert.ok(!used.includes(`Bearer ${product.tokens[0]}`), "Acme's token was used");
      const text = await eventually(async () => /.*(Globex stock|Acme orders|whsec_).*/s.exec(String(await evaluate(textOfFrame)))?.[0] ?? assert.fail('no session is shown'));
      assert.doesNotMatch(text, /Acme orders|whsec_/);
      assert.equal(await evaluate('restored'), cached);
    }
  });

  void test(`Back shows no session in a page of its own that is ${how}`, async (t) => {
    const product = await startProduct(t, await customerWith(t, 'Acme orders'));
    const page = await opener(t, `${product.url}/account`);
    const evaluate = await evaluator(page);
    const hasEnded = () => eventually(async () => assert.match(String(await evaluate('window.stale || document.body.textContent')), /Your session has ended/));
    await link(page, 'Portal').click();
    await showSecret(page);
    await evaluate('window.sameDocument = true');
    await link(page, 'Back to Acme Cloud').click();
    await page.waitForURL('**/account');

    await evaluate('history.back()');
    await hasEnded();
    assert.equal(await evaluate('window.sameDocument ?? false'), cached);
    assert.doesNotMatch(String(await evaluate('JSON.stringify([document.title, document.body.textContent, history.state, sessionStorage])')), /Acme orders|whsec_|etk_/);

    await evaluate('window.stale = true; location.reload()');
    await hasEnded();
  });
}

void test('a frame that is reloaded gets a new link from its host, and stays on its screen', async (t) => {
  const product = await startProduct(t, await customerWith(t, 'Acme orders'), releasedEmbedding);
  const page = await open(t, `${product.url}/webhooks`);
  const frame = await frameOf(page);
  await link(frame, 'Acme orders').click();
  await hasTitle(frame, 'Acme orders');
  await frame.evaluate(() => void setTimeout(() => location.reload()));
  await eventually(() => assert.equal(product.tokens.length, 2));
  await hasTitle(frame, 'Acme orders');
});

void test("another tenant's link starts clean, and the first one's addresses are gone from Back", async (t) => {
  const [acme, globex] = await twoCustomers(t);
  const [{ id } = assert.fail()] = await acme.endpoints();
  const product = await startProduct(t, acme);
  const page = await open(t, `${product.url}/webhooks`);
  const frame = await frameOf(page);
  await shows(frame, 'Acme orders');
  await frame.evaluate(() => void (location.hash = '#/events?q=acme-merger'));
  await hasTitle(frame, 'Events');

  await setLink(page, await globex.link());
  await shows(frame, 'Globex stock');
  await frame.evaluate('new Promise((resolve) => { addEventListener("hashchange", () => resolve()); history.back(); })');
  await eventually(() => assert.doesNotMatch(frame.url(), /acme-merger/));
  await shows(frame, 'Globex stock');

  await setLink(page, await globex.link(`/deliveries?endpointId=${id}`));
  await hasTitle(frame, 'Deliveries');
  assert.doesNotMatch(await frame.content(), /Acme orders/);
});

void test('while a new link cannot be checked the old screen is hidden, and it returns only for the same tenant', async (t) => {
  const [acme, globex] = await twoCustomers(t);
  const product = await startProduct(t, acme);
  const page = await open(t, `${product.url}/webhooks`);
  const frame = await frameOf(page);
  await link(frame, 'Add endpoint').click();
  await field(frame, 'URL').fill('https://acme.example/half-typed');

  const setLinkInOutage = async (customer: Customer) => {
    await page.route('**/me', (route) => route.fulfill({ status: 503 }));
    await setLink(page, await customer.link());
    await button(frame, 'Try again').waitFor();
    assert.equal(await field(frame, 'URL').isVisible(), false);
    await page.unroute('**/me');
  };
  await setLinkInOutage(acme);
  await field(frame, 'URL').waitFor();
  assert.equal(await field(frame, 'URL').inputValue(), 'https://acme.example/half-typed');
  await setLinkInOutage(globex);
  await shows(frame, 'Globex stock');
});

void test("a second namespace's console link, and its tenant of the same name, start clean in one tab", async (t) => {
  const acme = await customerWith(t, 'Acme orders');
  const page = await open(t, `${await consoleLink()}&path=/endpoints`);
  await shows(page, 'Acme orders');
  await page.evaluate(() => void (location.hash = '#/usage?tenant=first-namespace'));
  await hasTitle(page, 'Usage');
  await page.goto(await consoleLink(`--namespace=${setting('OTHER_NAMESPACE')}`));
  await hasTitle(page, 'Overview');
  await shows(page, setting('OTHER_NAMESPACE'));

  await page.goto(await acme.link());
  await link(page, 'Acme orders').click();
  await hasTitle(page, 'Acme orders');
  await page.goto((await rest<{ portalUrl: string }>('POST', `/tenants/${acme.id}/tokens`, {}, setting('OTHER_KEY'))).portalUrl);
  await shows(page, 'No endpoints yet');
});

void test('Sign out ends the token, in each language', async (t) => {
  const customer = await customerWith(t, 'Acme orders');
  for (const [locale, signOut, signedOut] of [['en', 'Sign out', 'You have signed out'], ['pt-BR', 'Sair', 'Você saiu'], ['es', 'Cerrar sesión', 'Has cerrado la sesión']] as const) {
    const { token, portalUrl } = await customer.token({ scopes: ['read'], returnUrl: 'https://app.example.com' });
    const page = await open(t, portalUrl, { locale });
    await shows(page, 'Acme orders');
    if (locale === 'es') await checkScreen(page);
    await button(page, signOut).click();
    await shows(page, signedOut);
    assert.equal(await statusOf(token), 401);
    if (locale === 'es') await checkScreen(page);
  }
});

void test('a sign-out that fails clears the screen, says so, and can be tried again', async (t) => {
  const address = await consoleLink();
  const token = new URLSearchParams(new URL(address).hash.slice(1)).get('token') ?? '';
  const page = await open(t, address);
  await page.route('**/me/token', (route) => route.fulfill({ status: 503 }));
  await button(page, 'Sign out').click();
  await shows(page, 'Signing out failed.');
  assert.equal(await page.getByRole('navigation').count(), 0);
  assert.equal(await statusOf(token), 200);
  await checkScreen(page);
  await page.unroute('**/me/token');
  await button(page, 'Try again').click();
  await shows(page, 'You have signed out');
  assert.equal(await statusOf(token), 401);
});

void test("the host ends a session with the docs' code", async (t) => {
  const product = await startProduct(t, await customerWith(t, 'Acme orders'), documented('html'));
  const page = await open(t, `${product.url}/webhooks`);
  const frame = await frameOf(page);
  await shows(frame, 'Acme orders');
  await page.evaluate(`{ const frame = document.getElementById("webhooks"); ${documented('js')} }`);
  await heard(page, 'entrega:signed-out');
  await shows(frame, 'You have signed out');
  assert.deepEqual(await Promise.all(product.tokens.map(statusOf)), [401]);
});
