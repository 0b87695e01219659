import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { after, type TestContext } from 'node:test';
import axe from 'axe-core';
import { chromium, type Browser, type BrowserContextOptions, type Frame, type Locator, type Page } from 'playwright-core';
import { eventually, setting, waitLimitMs } from './system';

// Chromium reads only the last --disable-features, so this list repeats what Playwright's own has for it.
const disabledFeatures = [
  'AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,LensOverlay,MediaRouter,PaintHolding',
  'ThirdPartyStoragePartitioning,AvoidCorsURLLoaderRestartOnRedirect,OptimizationHints,NetworkTimeServiceQuerying,AimEnabled,PreconnectToSearch',
  // Each window would otherwise start renderers for the browser's own address bar, and a spare one, which cost as much as the portal does.
  'WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI,SpareRendererForSitePerProcess',
];

function launch(ignoreDefaultArgs: string[] = []): Promise<Browser> {
  return chromium.launch({
    executablePath: setting('CHROMIUM'),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--test-third-party-cookie-phaseout',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1',
      `--disable-features=${disabledFeatures.join(',')}`,
    ],
    ignoreDefaultArgs,
  });
}

const browser = await launch();
after(() => browser.close());

/**
 * Opens an address in a new profile. The test fails if the page throws, opens a native dialog, breaks its content
 * security policy, passes its rate limit, asks another host for anything, or is given a cookie.
 */
export async function open(t: TestContext, url: string, options: BrowserContextOptions = {}): Promise<Page> {
  const context = await browser.newContext({ locale: 'en-US', reducedMotion: 'reduce', ...options });
  context.setDefaultTimeout(waitLimitMs);
  const page = await context.newPage();
  const faults: string[] = [];
  const origins = [setting('ENTREGA_URL'), setting('OIDC_ISSUER'), new URL(url).origin, 'null'];
  page.on('pageerror', (error) => faults.push(String(error.stack)));
  page.on('dialog', (dialog) => faults.push(`a script opened a dialog: ${dialog.message()}`));
  page.on('console', (message) => /violates|Content Security Policy/.test(message.text()) && !message.text().includes('frame-ancestors') && faults.push(message.text()));
  page.on('request', (request) => !origins.includes(new URL(request.url()).origin) && faults.push(`asked for ${request.url()}`));
  page.on('response', (response) => response.status() === 429 && faults.push(`rate limited at ${response.url()}`));
  t.after(async () => {
    // The suite prints this only for a file that fails.
    t.diagnostic((await page.locator('body').innerText()).replaceAll(/\s+/g, ' ').slice(0, 1500));
    const cookies = await context.cookies();
    await context.close();
    assert.deepEqual([...faults, ...cookies], []);
  });
  await page.goto(url);
  return page;
}

/** Opens an address in a browser whose back-forward cache is on, as it is for customers. Playwright turns it off by default. */
export async function openWithPageCache(t: TestContext, url: string): Promise<Page> {
  const caching = await launch(['--disable-back-forward-cache']);
  t.after(() => caching.close());
  const page = await caching.newPage({ locale: 'en-US' });
  page.setDefaultTimeout(waitLimitMs);
  await page.goto(url);
  return page;
}

type Scope = Page | Frame | Locator;

export const button = (scope: Scope, name: string): Locator => scope.getByRole('button', { name, exact: true }).first();
export const link = (scope: Scope, name: string): Locator => scope.getByRole('link', { name, exact: true }).first();
export const field = (scope: Scope, label: string): Locator => scope.getByLabel(label, { exact: true }).first();
export const dialog = (page: Page | Frame): Locator => page.getByRole('dialog');

/** Waits until a text is on the screen. */
export const shows = (scope: Scope, text: string | RegExp): Promise<void> => scope.getByText(text).filter({ visible: true }).first().waitFor();

export const hasTitle = (scope: Scope, name: string): Promise<void> => scope.getByRole('heading', { level: 1, name, exact: true }).waitFor();

/** Clicks a button, and returns the text of the file that it saves. */
export async function download(page: Page, name: string): Promise<string> {
  const [file] = await Promise.all([page.waitForEvent('download'), button(page, name).click()]);
  return readFile(await file.path(), 'utf8');
}

/** Waits until the links in the rows of a table are these, in this order. */
export const listsRows = (scope: Scope, table: string, titles: string[]): Promise<void> =>
  eventually(async () => assert.deepEqual(await scope.getByRole('table', { name: table, exact: true }).locator('a.title').allInnerTexts(), titles));

async function violations(page: Page): Promise<string[]> {
  await page.evaluate(`window.axe ? 0 : (() => { ${axe.source}\n })()`);
  const results = await page.evaluate<axe.AxeResults>('axe.run({ resultTypes: ["violations"], preload: false })');
  return results.violations.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary ?? ''}`));
}

/** Checks the loaded screen with axe, narrow and dark and then wide and light, and that it needs no scrolling sideways. */
export async function checkScreen(page: Page): Promise<void> {
  await eventually(async () => assert.equal(await page.locator('.skeleton').filter({ visible: true }).count(), 0));
  for (const [width, colorScheme] of [[360, 'dark'], [1280, 'light']] as const) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
    await page.evaluate(() => Promise.allSettled(document.getAnimations().filter((running) => running instanceof CSSTransition).map(({ finished }) => finished)));
    assert.deepEqual(await violations(page), [], `${width} px, ${colorScheme}`);
    assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= width, `the page is wider than ${width} px`);
  }
}
