import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { TestContext } from 'node:test';
import type { Page } from 'playwright-core';
import { setting, type Customer } from './system';

/** The embedding code that the first release's docs gave, which hosts have copied. */
export const releasedEmbedding = `
<iframe id="webhooks" title="Webhooks" allow="clipboard-write" style="width: 100%; border: 0"></iframe>
<script type="module">
  const frame = document.getElementById("webhooks");
  async function signIn() {
    const { portalUrl } = await (await fetch("/api/webhooks-link", { method: "POST" })).json();
    frame.src = portalUrl;
  }
  addEventListener("message", ({ source, data }) => {
    if (source !== frame.contentWindow) return;
    if (data.type === "entrega:height") frame.style.height = data.height + "px";
    if (data.type === "entrega:expired") signIn();
  });
  signIn();
</script>`;

const docs = await readFile('../docs/portal.md', 'utf8');

/** The docs' block of code in a language. */
export const documented = (language: string): string => new RegExp('```' + language + '\\n([^]*?)```').exec(docs)?.[1] ?? `docs/portal.md has no ${language}`;

export interface Product {
  url: string;
  /** Who is signed in to the product. */
  customer: Customer;
  /** The tokens that it has handed out. */
  tokens: string[];
}

/**
 * Serves a product until the test ends. /webhooks embeds the portal, /portal redirects to it, and any other page is
 * plain. /portal is the installation's sign-in URL. Each page keeps the types of the messages that it gets, and whether it came from the back-forward cache.
 */
export async function startProduct(t: TestContext, customer: Customer, embedding = releasedEmbedding): Promise<Product> {
  const product: Product = { url: setting('PARENT_ORIGIN'), customer, tokens: [] };
  const newLink = async () => {
    const { token, portalUrl } = await product.customer.token({ returnUrl: `${product.url}/account` });
    product.tokens.push(token);
    return portalUrl;
  };
  const server = createServer(({ url }, response) => {
    const { pathname, searchParams } = new URL(url ?? '/', product.url);
    if (url === '/api/webhooks-link') {
      newLink().then((portalUrl) => response.end(JSON.stringify({ portalUrl })), assert.ifError);
    } else if (pathname === '/portal') {
      const path = searchParams.get('path');
      newLink().then((portalUrl) => response.writeHead(303, { Location: path ? `${portalUrl}&path=${encodeURIComponent(path)}` : portalUrl }).end(), assert.ifError);
    } else {
      response.setHeader('Content-Type', 'text/html');
      response.end(`<!doctype html><a href="/account">Account</a> <a href="/portal">Portal</a> <a href="/webhooks">Embedded</a><script>
        const messages = [];
        let restored = false;
        addEventListener('message', ({ data }) => messages.push(data.type));
        addEventListener('pageshow', ({ persisted }) => (restored = persisted));
      </script>${url === '/webhooks' ? embedding : ''}`);
    }
  });
  await once(server.listen(Number(new URL(product.url).port), '127.0.0.1'), 'listening');
  t.after(async () => {
    server.close().closeAllConnections();
    await once(server, 'close');
  });
  return product;
}

/** Makes a profile's pages see an installation that has no --portal-sign-in-url and, unless asked for, no --oidc-issuer. */
export async function withoutSignInUrl(page: Page, { consoleSignIn = false } = {}): Promise<void> {
  const config = (await (await fetch(`${setting('ENTREGA_URL')}/portal/config.json`)).json()) as object;
  await page.context().route('**/portal/config.json', (route) => route.fulfill({ json: { ...config, signInUrl: '', consoleSignIn } }));
}
