import assert from 'node:assert/strict';
import { test } from 'node:test';
import type { Page } from 'playwright-core';
import { button, dialog, field, hasTitle, link, listsRows, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { addEventType, consoleLink, Customer, endpoint, eventually, rest } from './support/system';

const viewport = { width: 360, height: 800 };
const logo = `data:image/svg+xml,${encodeURIComponent('<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 200 30"><rect width="200" height="30" fill="teal"/></svg>')}`;
const brand = { name: 'Companhia Brasileira de Pagamentos Instantâneos', logo, color: '#0b7a55', allowedOrigins: [], signInUrl: 'https://app.example.com/webhooks' };

/** Names what reaches past the screen's edge or its parent's, unless it is made to scroll or to end in an ellipsis. */
function findOverflow(): string[] {
  const found = document.documentElement.scrollWidth > innerWidth ? ['the page'] : [];
  for (const element of document.querySelectorAll('#app *')) {
    const parent = element.parentElement;
    if (!parent || !element.checkVisibility() || element.closest('.tabs, pre, svg, select, .truncate, .visually-hidden, .row-check')) continue;
    const box = (element.matches('dialog, .toasts') ? document.body : parent).getBoundingClientRect();
    if (box.width > 0 && element.getBoundingClientRect().right > Math.min(box.right, innerWidth) + 1) found.push(`${element.localName}.${element.className} ${element.textContent.slice(0, 80)}`);
  }
  return found;
}

async function overflowOf(page: Page): Promise<string[]> {
  await page.locator('h1').waitFor();
  await eventually(async () => assert.equal(await page.locator('.skeleton').filter({ visible: true }).count(), 0));
  return (await page.evaluate(findOverflow)).map((what) => `${new URL(page.url()).hash}: ${what}`);
}

for (const [locale, signOut] of [['pt-BR', 'Sair'], ['es', 'Cerrar sesión']] as const) {
  void test(`every screen fits 360 px with a long brand, in ${locale}`, async (t) => {
    const customer = new Customer();
    const type = `faturamento.assinatura_recorrente.pagamento_confirmado_${locale.slice(0, 2)}`;
    await addEventType(type.replaceAll('_', '-'), { example: { id: 1 } });
    const receiver = await startReceiver(t, 500);
    const { id } = await customer.addEndpoint(receiver.url, { name: 'webhooks.integracoes.companhiabrasileira.example', autoDisable: { afterFailures: 1 } });
    const event = await customer.publish(type);
    await eventually(async () => assert.equal((await endpoint(id)).active, false));
    const [delivery] = await rest<{ id: string }[]>('GET', `/webhook-endpoints/deliveries?endpointId=${id}`);

    const page = await open(t, 'about:blank', { locale, viewport });
    await page.route('**/config.json', (route) => route.fulfill({ json: brand }));
    const found: string[] = [];
    const visit = async (paths: string[]) => {
      for (const path of paths) {
        await page.evaluate(`new Promise((resolve) => { location.hash = '#/${path}'; addEventListener('hashchange', () => requestAnimationFrame(resolve)); })`);
        found.push(...(await overflowOf(page)));
      }
    };
    await page.goto(await customer.link(`/endpoints/${id}`, { returnUrl: 'https://app.example.com' }));
    await page.locator('.notice .button.primary').first().click();
    await dialog(page).waitFor();
    found.push(...(await overflowOf(page)));
    await visit(['endpoints', 'endpoints/new', ...['', '/deliveries', '/signing', '/activity', '/edit'].map((tab) => `endpoints/${id}${tab}`)]);
    await visit(['deliveries', `deliveries/${delivery?.id ?? ''}`, 'events', `events/${event.id}`, 'event-types', `event-types/${type.replaceAll('_', '-')}`, 'activity']);
    // The masthead has all of its words from here on.
    await page.setViewportSize({ ...viewport, width: 768 });
    await visit(['endpoints']);
    await page.setViewportSize(viewport);
    await button(page, signOut).click();
    await page.locator('.alone [role=alert]').waitFor();
    found.push(...(await overflowOf(page)));

    await page.goto('about:blank');
    await page.goto(await consoleLink());
    await button(page, signOut).waitFor();
    await visit(['tenants', `tenants/${customer.id}`, 'usage', 'search', 'overview']);
    assert.deepEqual(found, []);
  });
}

void test('an endpoint without a name goes by its host', async (t) => {
  const customer = new Customer();
  const { url } = await startReceiver(t);
  await customer.addEndpoint(url, { name: undefined });
  const page = await open(t, await customer.link());
  await listsRows(page, 'Endpoints', [new URL(url).host]);
  await link(page, new URL(url).host).click();
  await hasTitle(page, new URL(url).host);
});

void test("an example's &, < and > are shown and sent as they were written", async (t) => {
  const example = { link: 'https://shop.example/?a=1&b=<2>' };
  await addEventType('shop.linked', { example, schema: { type: 'object', properties: { shop: { enum: ['B&Q'] } } } });
  const customer = new Customer();
  const receiver = await startReceiver(t);
  const { id } = await customer.addEndpoint(receiver.url);
  const page = await open(t, await customer.link('/event-types/shop.linked'));
  await shows(page, example.link);
  await shows(page, 'B&Q');
  await page.goto(await customer.link(`/endpoints/${id}`));
  await button(page, 'Send test').click();
  await field(dialog(page), 'Event type').selectOption('shop.linked');
  await button(dialog(page), 'Send').click();
  await eventually(() => assert.equal(String(receiver.requests[0]?.body), JSON.stringify(example)));
});
