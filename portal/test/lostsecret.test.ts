import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { button, checkScreen, dialog, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { Customer, eventually, rest, setting } from './support/system';

const kubectl = async (...args: string[]) => (await promisify(execFile)(setting('KUBECTL'), [`--namespace=${setting('ENTREGA_NAMESPACE')}`, ...args])).stdout;

void test('a lost secret is explained, and a rotation without an overlap ends the wait', async (t) => {
  const customer = new Customer();
  const receiver = await startReceiver(t);
  const { id } = await customer.addEndpoint(receiver.url);
  const read = () => rest<{ objectName: string; ready: boolean }>('GET', `/webhook-endpoints/${id}`);
  await kubectl('delete', 'secret', await kubectl('get', 'whe', (await read()).objectName, '--output=jsonpath={.status.signingSecretName}'));
  await eventually(async () => assert.equal((await read()).ready, false));
  await customer.publish('order.paid');

  const page = await open(t, await customer.link(`/endpoints/${id}/signing`));
  await shows(page, 'Deliveries wait until it is restored from a backup');
  await checkScreen(page);
  await button(page, 'Rotate').click();
  await shows(page, 'only the new one will sign');
  assert.equal(await dialog(page).getByRole('combobox').count(), 0);
  await button(dialog(page), 'Rotate').click();
  await shows(page, 'Secret rotated');
  await eventually(() => assert.equal(receiver.requests.length, 1));
});
