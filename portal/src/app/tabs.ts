import { refreshAll } from '../api/useQuery';
import type { Config } from './config';
import { access, offerToken } from './credential';
import { embedded } from './embed';
import { navigate } from './router';

// A new tab has no token, since tokens are kept in memory. When the user opens one of the page's links in a new tab,
// the page offers its token to the first tab that asks for that address soon after. Any other tab gets nothing,
// because it may be another customer's. A frame offers nothing: there the host decides who is signed in.

type Message = { type: 'ask'; hash: string; replyTo: string } | { type: 'signedOut' };

/** How long the user has to choose from the browser's menu, and the new tab to load. */
const offerMs = 30_000;

/** Firefox refuses a channel wherever cookies are blocked. Each tab then signs in by itself. */
function openChannel(): BroadcastChannel | undefined {
  try {
    return new BroadcastChannel('entrega.tabs');
  } catch {
    return undefined;
  }
}

const tabs = openChannel();
const tellTabs = (message: Message) => tabs?.postMessage(message);

let offers: { hash: string; madeAt: number }[] = [];

/** False in a frame whose installation has no sign-in URL, where a new tab would be a dead end. */
let newTabsWork = true;

const hashOf = (to: string) => new URL(to, location.href).hash;

function offer(to: string): void {
  if (!embedded) offers.push({ hash: hashOf(to), madeAt: performance.now() });
}

function answer(hash: string, replyTo: string): void {
  offers = offers.filter(({ madeAt }) => performance.now() - madeAt < offerMs);
  const index = offers.findIndex((made) => made.hash === hash);
  if (index < 0 || access.value.state !== 'open') return;
  offers.splice(index, 1);
  const reply = new BroadcastChannel(replyTo);
  reply.postMessage(access.value.token);
  reply.close();
}

function askForToken(): void {
  const reply = new BroadcastChannel(`entrega.tab.${crypto.getRandomValues(new BigUint64Array(2)).join('-')}`);
  reply.addEventListener('message', ({ data }: MessageEvent<string>) => {
    reply.close();
    if (access.value.state === 'missing') offerToken(data);
  });
  tellTabs({ type: 'ask', hash: location.hash, replyTo: reply.name });
}

/** Whether a click asks for a new tab or window. */
export const wantsNewTab = ({ button, ctrlKey, metaKey, shiftKey }: MouseEvent): boolean => button === 1 || (button === 0 && (ctrlKey || metaKey || shiftKey));

/** Does for something that is not a link what the browser does for a link. */
export function openInNewTab(to: string): void {
  if (!newTabsWork) {
    navigate(to);
    return;
  }
  offer(to);
  open(to, '_blank', 'noopener');
}

function onLinkUsed(event: MouseEvent): void {
  const to = event.target instanceof Element && event.target.closest('a[href^="#/"]')?.getAttribute('href');
  if (!to) return;
  if (event.type === 'contextmenu' || (wantsNewTab(event) && newTabsWork)) {
    offer(to);
  } else if (wantsNewTab(event)) {
    event.preventDefault();
    navigate(to);
  }
}

/** Makes the other tabs ask the API again at once, so that those with the same token end too. */
export const announceSignOut = (): void => tellTabs({ type: 'signedOut' });

export function connectTabs({ signInUrl }: Config): void {
  newTabsWork = !embedded || Boolean(signInUrl);
  for (const type of ['click', 'auxclick', 'contextmenu'] as const) addEventListener(type, onLinkUsed);
  if (!tabs) return;
  tabs.addEventListener('message', ({ data }: MessageEvent<Message>) => (data.type === 'ask' ? answer(data.hash, data.replyTo) : refreshAll()));
  if (!embedded && access.value.state === 'missing') askForToken();
}
