import assert from 'node:assert/strict';
import { test } from 'node:test';
import { button, checkScreen, field, hasTitle, link, open, shows } from './support/browser';
import { withoutSignInUrl } from './support/product';
import { startReceiver } from './support/receiver';
import { Customer, eventually, rest, setting } from './support/system';

const returnUrl = 'https://app.example.com/settings';

void test('the token leaves the address, and reload and back keep working', async (t) => {
  const customer = new Customer();
  const { id } = await customer.addEndpoint((await startReceiver(t)).url);
  const page = await open(t, await customer.link());
  await link(page, 'Warehouse').click();
  await hasTitle(page, 'Warehouse');
  assert.equal(page.url(), `${setting('ENTREGA_URL')}/portal/#/endpoints/${id}`);
  await page.reload();
  await hasTitle(page, 'Warehouse');
  await page.goBack();
  await hasTitle(page, 'Endpoints');
  assert.equal(await page.title(), 'Endpoints · Acme Cloud');
});

void test('a read-only token is offered no action', async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t, 500);
  const { id } = await customer.addEndpoint(receiver.url, { retry: { intervals: [] } });
  await customer.publish('order.paid');
  const delivery = await eventually(async () => {
    const [failed] = await rest<{ id: string }[]>('GET', `/webhook-endpoints/deliveries?endpointId=${id}&status=failed`);
    return failed?.id ?? assert.fail('it has not failed yet');
  });
  const page = await open(t, await customer.link('', { scopes: ['read'] }));
  await shows(page, 'You have read-only access.');
  const name = /^(Add|Edit|Delete|Pause|Disable|Send|Resend|Rotate|Show$|Create|Save|Fix)/;
  for (const [path, text] of [
    ['endpoints/new', 'Warehouse'],
    [`endpoints/${id}/edit`, 'Success rate'],
    [`endpoints/${id}/deliveries`, 'order.paid'],
    [`endpoints/${id}/signing`, 'Read-only access does not show the secret.'],
    [`deliveries/${delivery}`, 'order.paid'],
  ] as const) {
    await page.goto(`${setting('ENTREGA_URL')}/portal/#/${path}`);
    await shows(page, text);
    assert.deepEqual(await page.getByRole('button', { name }).or(page.getByRole('link', { name })).or(page.getByRole('checkbox', { name: /^Select/ })).allInnerTexts(), [], path);
  }
});

void test('an expired token leads back to the product', async (t) => {
  const { token, portalUrl } = await new Customer().token({ expiresIn: '1s', returnUrl });
  await eventually(async () => assert.equal((await fetch(`${setting('ENTREGA_URL')}/me`, { headers: { Authorization: `Bearer ${token}` } })).status, 401));
  const page = await open(t, portalUrl);
  await shows(page, 'Your session has ended');
  assert.equal(await link(page, 'Back to Acme Cloud').getAttribute('href'), returnUrl);
  await checkScreen(page);
});

void test('without a token the page says what it needs', async (t) => {
  const page = await open(t, 'about:blank');
  await withoutSignInUrl(page);
  await page.goto(`${setting('ENTREGA_URL')}/portal/`);
  await shows(page, 'This page needs a link');

  await withoutSignInUrl(page, { consoleSignIn: true });
  await page.reload();
  await shows(page, 'The team signs in here');
});

void test('a screen that fails to load can be tried again', async (t) => {
  const page = await open(t, await new Customer().link());
  await shows(page, 'No endpoints yet');
  await page.route('**/events?*', (route) => route.abort());
  await link(page, 'Events').click();
  await shows(page, 'The server could not be reached.');
  await checkScreen(page);
  await page.unroute('**/events?*');
  // The page also polls, and may get there first.
  await button(page, 'Try again').or(page.getByText('No events yet')).click();
  await shows(page, 'No events yet');
});

void test('the language and the theme follow the browser, unless they are chosen', async (t) => {
  const address = await new Customer().link('/events');
  const page = await open(t, address, { locale: 'pt-BR', colorScheme: 'dark' });
  await page.locator('html[lang=pt-BR][data-theme=dark]').waitFor();
  await link(page, 'Entregas').waitFor();
  await page.goto(address.replace('#', '?lang=es&theme=light#'));
  await page.locator('html[lang=es][data-theme=light]').waitFor();
  await link(page, 'Actividad').waitFor();
  await field(page, 'Idioma').selectOption('en');
  await page.reload();
  await hasTitle(page, 'Events');
});
