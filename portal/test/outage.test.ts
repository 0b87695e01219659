import assert from 'node:assert/strict';
import { test, type TestContext } from 'node:test';
import type { Locator, Page } from 'playwright-core';
import { button, checkScreen, dialog, field, hasTitle, link, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { Customer, endpoint, eventually, rest } from './support/system';

interface Delivery {
  id: string;
  status: string;
  attempt: number;
  createdAt: string;
}

const retryAfter = (...intervals: string[]) => ({ retry: { intervals } });
const neverDisabled = { autoDisable: { afterFailures: 1000 } };

/** A customer with one endpoint, which by default does not retry. */
async function start(t: TestContext, settings: object = {}) {
  const customer = new Customer();
  const receiver = await startReceiver(t);
  const { id } = await customer.addEndpoint(receiver.url, { ...retryAfter(), ...settings });
  const deliveries = () => rest<Delivery[]>('GET', `/webhook-endpoints/deliveries?endpointId=${id}&limit=1000`);
  let published = 0;
  const publish = async (count: number) => {
    for (let i = 0; i < count; i++) await customer.publish('order.paid', String(++published));
  };
  return {
    customer,
    receiver,
    id,
    deliveries,
    publish,
    /** Publishes the next numbers, and waits until each has had its answer. */
    async send(count: number, status: number) {
      receiver.status = status;
      await publish(count);
      await eventually(async () => assert.ok((await deliveries()).every((delivery) => delivery.status !== 'pending' || delivery.attempt > 0)));
    },
    /** Makes the receiver work, and forget what it has got. */
    repair() {
      receiver.status = 200;
      receiver.requests = [];
    },
    received: () => receiver.requests.map(({ body }) => Number(body)).sort((a, b) => a - b),
    visit: async (path = `/endpoints/${id}`, options: object = {}) => open(t, await customer.link(path, options)),
  };
}

const numbers = (first: number, last: number) => Array.from({ length: last - first + 1 }, (_, i) => first + i);
const isGone = (scope: Page | Locator, text: string) => scope.getByText(text).waitFor({ state: 'detached' });

/** Waits for a resend's counts, and checks that only a whole success is green. */
async function showsResult(page: Page, arrived: number, failed: number, waiting: number): Promise<void> {
  await shows(dialog(page), `${arrived} arrived · ${failed} failed · ${waiting} still waiting`);
  assert.equal(await page.locator('.notice.good, .toast.good').count(), failed + waiting === 0 ? 1 : 0);
}

void test('a success in the middle of an outage hides none of its failures, and all of them arrive', async (t) => {
  const outage = await start(t);
  for (const [count, status] of [[10, 200], [30, 503], [1, 200], [69, 503]] as const) await outage.send(count, status);
  await eventually(async () => assert.equal((await endpoint(outage.id)).active, false));
  outage.repair();
  const page = await outage.visit();
  await button(page, 'Fix and turn back on').click();
  await shows(dialog(page), '99 events have not been received.');
  await button(dialog(page), 'Turn on').click();
  await button(dialog(page), 'Resend 99 events').click();
  await showsResult(page, 99, 0, 0);
  assert.deepEqual(outage.received(), [...numbers(11, 40), ...numbers(42, 110)]);
  await button(dialog(page), 'Done').click();
  await isGone(page, 'have not been received');
});

void test('an endpoint says what it has missed, in an earlier outage too, until that is resent or dismissed', async (t) => {
  const outage = await start(t, { autoDisable: { afterFailures: 3 } });
  for (const [count, status] of [[2, 503], [5, 200], [3, 503]] as const) await outage.send(count, status);
  const page = await outage.visit();
  await button(page, 'Fix and turn back on').click();
  await shows(dialog(page), '5 events have not been received.');
  await button(dialog(page), 'Turn on').click();
  await shows(dialog(page), 'It is on');
  await page.reload();
  await shows(page, '5 events have not been received.');
  await checkScreen(page);

  const reader = await outage.visit(undefined, { scopes: ['read'] });
  await shows(reader, '5 events have not been received.');
  assert.equal(await button(reader, 'Resend').or(button(reader, 'Dismiss')).count(), 0);

  await button(page, 'Dismiss').click();
  await button(dialog(page), 'Dismiss').click();
  await isGone(page, 'have not been received');
  await outage.send(1, 503);
  outage.repair();
  await page.reload();
  await button(page, 'Resend').click();
  await button(dialog(page), 'Resend 1 event').click();
  await showsResult(page, 1, 0, 0);
  assert.deepEqual(outage.received(), [11]);
  await button(dialog(page), 'Done').click();
  await isGone(page, 'has not been received');
  await link(page.locator('main'), 'Activity').click();
  await shows(page, 'Missed events dismissed');
});

void test('an endpoint whose missed events cannot be counted says so', async (t) => {
  const outage = await start(t);
  await outage.send(1, 503);
  const page = await outage.visit('/endpoints');
  await page.route('**/missed', (route) => route.fulfill({ status: 503 }));
  await link(page, 'Warehouse').click();
  await shows(page, 'Could not check whether this endpoint has missed events.');
  await page.unroute('**/missed');
  // The page also polls, and may get there first.
  await button(page, 'Try again').or(page.getByText('1 event has not been received.')).click();
  await shows(page, '1 event has not been received.');
});

void test('a recovery of several calls whose copies all fail says so, and they are still missed', async (t) => {
  const outage = await start(t);
  await outage.send(2, 503);
  await outage.send(3, 503);
  const page = await outage.visit(`/endpoints/${outage.id}/deliveries`);
  await button(page, 'Resend failed events').click();
  await shows(dialog(page), '5 events have not been received.');

  // A call stops at 10,000 deliveries. The first is made to stop sooner, and the second to take the rest.
  const middle = (await outage.deliveries())[2]?.createdAt;
  let calls = 0;
  await page.route('**/recover', async (route) => {
    const first = ++calls === 1;
    const response = await route.fetch({ postData: { ...(route.request().postDataJSON() as object), [first ? 'until' : 'since']: middle } });
    const { data } = (await response.json()) as { data: object };
    await route.fulfill({ json: { data: { ...data, hasMore: first } } });
  });
  await button(dialog(page), 'Resend 5 events').click();
  await showsResult(page, 0, 5, 0);
  assert.equal(calls, 2);
  await checkScreen(page);
  await button(dialog(page), 'Done').click();
  await shows(page, '5 events have not been received.');
});

void test('a recovery that keeps finding its own failed copies stops, and says so', async (t) => {
  const outage = await start(t, neverDisabled);
  await outage.send(3, 503);
  const page = await outage.visit();
  await button(page, 'Resend').click();
  await shows(dialog(page), '3 events have not been received.');

  // Past 10,000 events, every call has more if the copies of the last one have failed by then.
  let calls = 0;
  await page.route('**/recover', async (route) => {
    await outage.send(0, 503);
    const { data } = (await (await route.fetch()).json()) as { data: object };
    await route.fulfill({ json: { data: { ...data, hasMore: ++calls < 5 } } });
  });
  await button(dialog(page), 'Resend 3 events').click();
  await showsResult(page, 0, 6, 0);
  await shows(dialog(page), 'The rest was not resent');
  assert.equal(calls, 2);
  await checkScreen(page);
});

void test('a resent selection counts what failed, and failures that were recovered are marked and warn', async (t) => {
  const outage = await start(t);
  await outage.send(2, 503);
  const [newer, older] = await outage.deliveries();
  const page = await outage.visit('/deliveries');
  const resend = async (...chosen: (Delivery | undefined)[]) => {
    for (const delivery of chosen) await page.getByRole('checkbox', { name: delivery?.id }).check();
    await button(page, 'Resend').click();
  };
  const confirm = async (arrived: number, failed: number) => {
    await button(dialog(page), 'Resend').click();
    await showsResult(page, arrived, failed, 0);
    await button(dialog(page), 'Done').click();
  };
  await resend(newer, older);
  await confirm(0, 2);
  outage.repair();
  await resend(older);
  assert.equal(await dialog(page).locator('.notice').count(), 0);
  await confirm(1, 0);

  const row = (delivery?: Delivery) => page.getByRole('row').filter({ has: page.getByRole('checkbox', { name: delivery?.id }) });
  await shows(row(older), 'Failed, resolved');
  await shows(row(newer), /^Failed$/);
  await resend(newer, older);
  await shows(dialog(page), '1 event has arrived since it failed, so the receiver will get it again.');
  await checkScreen(page);
});

void test('a resend that is refused and waits for a retry is not a success, from its own page or from a list', async (t) => {
  const outage = await start(t, retryAfter('6h'));
  await outage.send(1, 200);
  const [original] = await outage.deliveries();
  outage.receiver.status = 503;
  const page = await outage.visit(`/deliveries/${original?.id ?? ''}`);
  await button(page, 'Resend').click();
  await button(dialog(page), 'Resend').click();
  await shows(page, 'Retrying');
  assert.equal(await page.locator('.notice.good, .toast.good').count(), 0);

  await link(page, 'Deliveries').click();
  await page.getByRole('checkbox', { name: original?.id }).check();
  await button(page, 'Resend').click();
  await button(dialog(page), 'Resend').click();
  await shows(dialog(page), 'The receiver is failing');
  await showsResult(page, 0, 0, 1);
});

void test('deliveries that wait for a distant retry are counted, and sent now on request', async (t) => {
  const outage = await start(t, { ...retryAfter('6h'), ...neverDisabled });
  await outage.send(60, 503);
  outage.repair();
  const page = await outage.visit(`/endpoints/${outage.id}/deliveries`);
  await button(page, 'Resend failed events').click();
  await shows(dialog(page), '60 deliveries are waiting.');
  assert.equal(await dialog(page).getByText('There is nothing to resend.').count(), 0);
  await checkScreen(page);
  await button(dialog(page), 'Send them now').click();
  await shows(dialog(page), 'There is nothing to resend.');
  assert.deepEqual(outage.received(), numbers(1, 60));
});

void test('a period is replayed, after a warning', async (t) => {
  const outage = await start(t);
  await outage.send(3, 200);
  outage.repair();
  const page = await outage.visit(`/endpoints/${outage.id}/deliveries`);
  await button(page, 'Resend failed events').click();
  await shows(dialog(page), 'There is nothing to resend.');
  await field(dialog(page), 'Include events that were received').check();
  await shows(dialog(page), '3 events will be sent.');
  await field(dialog(page), 'Period').selectOption('custom');
  await field(dialog(page), 'From').fill('2020-01-01T00:00');
  await field(dialog(page), 'To').fill('2020-01-02T00:00');
  await shows(dialog(page), 'There is nothing to resend.');
  await field(dialog(page), 'To').fill('');
  await shows(dialog(page), 'The receiver gets again those that it already has');
  await checkScreen(page);
  await button(dialog(page), 'Resend 3 events').click();
  await showsResult(page, 3, 0, 0);
  assert.deepEqual(outage.received(), [1, 2, 3]);
  await button(dialog(page), 'Done').click();
  await link(page.locator('main'), 'Activity').click();
  await shows(page, 'Events replayed');
});

void test('a pending delivery is retried now, or cancelled', async (t) => {
  const outage = await start(t, retryAfter('6h'));
  await outage.send(2, 503);
  const [newer, older] = await outage.deliveries();
  outage.repair();
  const page = await outage.visit(`/deliveries/${older?.id ?? ''}`);
  await button(page, 'Retry now').waitFor();
  await checkScreen(page);
  await button(page, 'Retry now').click();
  await shows(page, 'Succeeded');

  await page.goto(await outage.customer.link(`/deliveries/${newer?.id ?? ''}`));
  await button(page, 'Cancel delivery').click();
  await button(dialog(page), 'Stop sending it').click();
  await shows(page, /^Cancelled$/);
  assert.deepEqual(outage.received(), [1]);
  await link(page, 'Activity').click();
  for (const text of ['Delivery retried early', 'Delivery cancelled']) await shows(page, text);
});

void test('a slowed endpoint says when it is tried next and what waits, on its page and in the list, and is retried now', async (t) => {
  const outage = await start(t, { ...retryAfter('6h', '6h', '6h', '6h'), ...neverDisabled });
  await outage.send(20, 200);
  outage.receiver.status = 503;
  await outage.publish(15);
  const page = await outage.visit('/endpoints');
  const isExplained = async () => {
    for (const text of [/Slowed/, /Next attempt/, '15 deliveries are waiting.', 'The receiver has an error of its own']) await shows(page, text);
    await button(page, 'Retry now').waitFor();
    await checkScreen(page);
  };
  await isExplained();
  await link(page, 'Warehouse').click();
  await hasTitle(page, 'Warehouse');
  await isExplained();

  // Once all have been tried, only the button can make one due before its six hours are over.
  await outage.send(0, 503);
  outage.repair();
  await button(page, 'Retry now').click();
  await shows(page, 'Healthy');
  await eventually(() => assert.deepEqual(outage.received(), numbers(21, 35)));
  await link(page.locator('main'), 'Activity').click();
  await shows(page, 'Waiting deliveries retried early');
});

void test('an endpoint whose filter fails shows the error, and says to resend', async (t) => {
  const outage = await start(t, { filter: 'payload.total > 1' });
  for (let i = 0; i < 10; i++) await outage.customer.publish('order.paid');
  const page = await outage.visit();
  for (const text of [/no such key: total/, 'Then resend what it missed.', '10 events have not been received.']) await shows(page, text);
});
