import assert from 'node:assert/strict';
import { test } from 'node:test';
import { button, checkScreen, dialog, field, open, shows } from './support/browser';
import { startReceiver } from './support/receiver';
import { consoleLink, Customer, rest } from './support/system';

void test('a tenant gets contacts and a language, and a bad address is named', async (t) => {
  const customer = new Customer();
  await customer.addEndpoint((await startReceiver(t)).url);
  const stored = async () => {
    const { contacts, language } = await rest<{ contacts: string[]; language: string | null }>('GET', `/tenants/${customer.id}`);
    return { contacts, language };
  };
  const page = await open(t, `${await consoleLink()}&path=${encodeURIComponent(`/tenants/${customer.id}`)}`);
  const save = async (addresses: string) => {
    await field(dialog(page), 'Email addresses').fill(addresses);
    await button(dialog(page), 'Save').click();
  };
  await shows(page, 'No contacts');

  await button(page, 'Edit contacts').click();
  await save(['a', 'b', 'c', 'd', 'e', 'f'].map((name) => `${name}@acme.example`).join('\n'));
  await shows(dialog(page), 'There can be at most 5 addresses.');
  await save('ana@acme.example\n\nbo.acme.example');
  await shows(dialog(page), '“bo.acme.example” cannot be used.');
  await checkScreen(page);
  assert.deepEqual(await stored(), { contacts: [], language: null });

  await field(dialog(page), 'Email addresses').fill('ana@acme.example');
  await dialog(page).getByRole('alert').waitFor({ state: 'detached' });
  await field(dialog(page), 'Language of the emails').selectOption('Português');
  const long = 'webhook-notifications-for-the-integrations-team@subsidiary.acme.example';
  await save(`"Lima, Ana" <ana@ACME.example>; ${long},\n`);
  await dialog(page).waitFor({ state: 'detached' });
  await shows(page, long);
  await checkScreen(page);
  assert.deepEqual(await stored(), { contacts: ['ana@acme.example', long], language: 'pt-BR' });

  await button(page, 'Edit contacts').click();
  await save('');
  await shows(page, 'No contacts');
  assert.deepEqual(await stored(), { contacts: [], language: 'pt-BR' });
});
