import type { Config } from './config';

export const embedded = window.parent !== window;

type Message =
  | { type: 'entrega:height'; height: number }
  | { type: 'entrega:ready'; expiresAt: string | null }
  | { type: 'entrega:expired' | 'entrega:signed-out' };

/** Posts to the framing page. The browser delivers the message only if that page is on an allowed origin. */
export function tellParent(config: Config, message: Message): void {
  if (!embedded) return;
  // Where the browser names the parent, the other origins are skipped, since each would log an error.
  const parentOrigin = (location.ancestorOrigins as DOMStringList | undefined)?.[0] ?? 'null';
  for (const origin of config.allowedOrigins ?? []) {
    if (parentOrigin === 'null' || parentOrigin === origin) window.parent.postMessage(message, origin);
  }
}

/** Listens to the framing page. The content security policy has made sure that it is on an allowed origin. */
export function onParentSignOut(listener: () => void): void {
  addEventListener('message', ({ source, data }: MessageEvent<{ type?: unknown } | null>) => {
    if (embedded && source === window.parent && data?.type === 'entrega:sign-out') listener();
  });
}

export function reportHeight(root: HTMLElement, config: Config): void {
  if (!embedded) return;
  document.documentElement.classList.add('embedded');
  new ResizeObserver(() => tellParent(config, { type: 'entrega:height', height: Math.ceil(root.getBoundingClientRect().height) })).observe(root);
}

let lastActionTop = 0;
addEventListener(
  'click',
  ({ target }) => {
    if (target instanceof Element) lastActionTop = target.getBoundingClientRect().top;
  },
  { capture: true },
);

/**
 * Says how far down to put something that floats, or nothing outside a frame. A frame as tall as its content
 * reaches beyond the screen, and only the place of the last click is known to be in view.
 */
export function floatingTop(height: number): number | undefined {
  return embedded ? Math.max(16, Math.min(lastActionTop - height / 2, innerHeight - height - 16)) : undefined;
}
