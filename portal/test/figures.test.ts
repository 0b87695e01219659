import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { checkScreen, download, field, link, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { consoleLink, Customer, eventually, rest } from './support/system';

const counted = (id: string, succeeded: number) =>
  eventually(async () => assert.equal((await rest<{ total: { succeeded: number } }>('GET', `/webhook-endpoints/${id}/stats`)).total.succeeded, succeeded));

void test('the median is within 10% of what the attempts took', async (t) => {
  const server = createServer((request, response) => void json(request).then((delay) => setTimeout(() => response.end(), Number(delay))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  const customer = new Customer();
  const { id } = await customer.addEndpoint(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  for (const delay of ['1520', '1530', '1550', '2400', '2450']) await customer.publish('order.paid', delay);
  await counted(id, 5);
  const took: number[] = [];
  for (const delivery of await rest<{ id: string }[]>('GET', `/webhook-endpoints/deliveries?endpointId=${id}`)) {
    const { attempts } = await rest<{ attempts: { durationMs: number }[] }>('GET', `/webhook-endpoints/deliveries/${delivery.id}`);
    took.push(...attempts.map(({ durationMs }) => durationMs));
  }
  const median = took.sort((a, b) => a - b)[2] ?? NaN;

  const page = await open(t, await customer.link(`/endpoints/${id}`));
  const shown = await page.locator('.figures > div').filter({ hasText: 'Median response' }).locator('.figure').innerText();
  assert.ok(Math.abs(parseFloat(shown) * 1000 - median) <= median / 10, `${median} ms is shown as ${shown}`);
  await checkScreen(page);
});

void test("a batch's attempts are said to be counted per event", async (t) => {
  const [customer, receiver] = [new Customer(), await startReceiver(t)];
  const { id } = await customer.addEndpoint(receiver.url, { batch: { maxEvents: 40, maxWait: '1m' } });
  await rest('POST', '/events/batch', { events: Array.from({ length: 40 }, (_, n) => ({ tenant: customer.id, field: 'order.paid', payload: { n } })) });
  await counted(id, 40);
  assert.equal(receiver.requests.length, 1);
  const page = await open(t, await customer.link(`/endpoints/${id}`));
  await shows(page, '40 attempts, counted per event');
  await shows(page, 'Each event in a batch counts as one attempt.');
});

void test("usage is shown for any month, with tenants' names", async (t) => {
  const customer = new Customer();
  await rest('PATCH', `/tenants/${customer.id}`, { name: '=Padaria São João' });
  await customer.publish('order.paid');
  const [row] = await eventually(async () => {
    const rows = await rest<{ start: string }[]>('GET', `/usage?tenant=${customer.id}`);
    return rows.length ? rows : assert.fail('nothing is counted');
  });
  const first = new Date(`${row?.start.slice(0, 7) ?? ''}-01`);
  const before = new Date(Date.UTC(first.getUTCFullYear(), first.getUTCMonth() - 1));
  const label = (month: Date) => month.toLocaleDateString('en', { month: 'long', year: 'numeric', timeZone: 'UTC' });

  // Months are UTC's unless another zone is chosen, wherever the browser is.
  const page = await open(t, `${await consoleLink()}&path=/usage`, { timezoneId: 'America/Sao_Paulo' });
  await Promise.all([
    page.waitForRequest((request) => {
      const { pathname, searchParams } = new URL(request.url());
      return pathname === '/usage' && searchParams.get('since') === before.toISOString() && searchParams.get('until') === first.toISOString();
    }),
    field(page, 'Month').selectOption({ label: label(before) }),
  ]);
  await shows(page, 'No usage in this period');

  await field(page, 'Month').selectOption({ label: label(first) });
  await shows(page.getByRole('table', { name: 'By tenant' }).getByRole('row').filter({ hasText: customer.id }), '=Padaria São João');
  await checkScreen(page);
  assert.match(await download(page, 'Download CSV'), new RegExp(`\r\n${first.toISOString()},"${customer.id}",1,`));

  await field(page, 'Month').selectOption({ label: label(before) });
  const inSaoPaulo = (month: Date) => new Date(month.getTime() + 3 * 3_600_000).toISOString();
  const [asked] = await Promise.all([
    page.waitForResponse((response) => response.url().includes('timeZone=America')),
    field(page, 'Time zone of months').selectOption('America/Sao_Paulo'),
  ]);
  const { interval, since, until } = Object.fromEntries(new URL(asked.url()).searchParams);
  assert.deepEqual([asked.status(), interval, since, until], [200, 'month', inSaoPaulo(before), inSaoPaulo(first)]);
  await field(page, 'Time zone of months').selectOption('Australia/Darwin');
  await shows(page, 'Choose a neighbouring time zone');
  await field(page, 'Time zone of months').selectOption('');

  await field(page, 'Tenant').fill('padaria');
  await link(page.getByRole('table', { name: 'By month' }), label(first)).click();
  await page.getByRole('table', { name: 'By day' }).waitFor();
  await checkScreen(page);
  assert.match(await download(page, 'Download CSV'), new RegExp(`,bytes,tenantName\r\n[^,]+,"${customer.id}",1,0,0,0,0,2,"'=Padaria São João"\r\n$`));
  await page.getByRole('radio', { name: '7 days' }).check();
  await eventually(async () => assert.equal(await field(page, 'Month').inputValue(), ''));
});
