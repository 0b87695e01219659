import { access, webUrl } from './credential';
import { embedded } from './embed';

// A session ends when the browser leaves the page, because whoever presses Back later may be another customer.
// Only a reload carries it over. In a frame not even that does: the host knows who is signed in, and is asked.

const storageKey = 'entrega.credential';

/** How long a reload may take. A closed tab that is opened again can also count as one. */
const maxReloadMs = 60_000;

/** What a page leaves in session storage for the tab's next one. */
interface Note {
  token?: unknown;
  returnUrl?: unknown;
  leftAt?: unknown;
}

function leaveNote(note: Note): void {
  try {
    sessionStorage.setItem(storageKey, JSON.stringify(note));
  } catch {
    // Where storage is blocked, a reload ends the session.
  }
}

function takeNote(): Note | null {
  try {
    const text = sessionStorage.getItem(storageKey);
    sessionStorage.removeItem(storageKey);
    return JSON.parse(text ?? 'null') as Note | null;
  } catch {
    return null;
  }
}

function resume(note: Note): void {
  const [navigation] = performance.getEntriesByType('navigation') as PerformanceNavigationTiming[];
  const reloaded = navigation?.type === 'reload' && Math.abs(Date.now() - Number(note.leftAt)) < maxReloadMs;
  const returnUrl = webUrl(note.returnUrl);
  access.set(reloaded && typeof note.token === 'string' ? { state: 'unchecked', token: note.token, returnUrl } : { state: 'left', returnUrl });
}

export function endSessionOnLeaving(): void {
  const note = takeNote();
  if (note && !embedded) resume(note);
  else if (history.state) access.set({ state: 'left', returnUrl: null });

  addEventListener('pagehide', ({ persisted }) => {
    const { state, token, returnUrl } = access.value;
    if (state === 'missing') return;
    // A page that goes into the back-forward cache is not being reloaded.
    if (!embedded) leaveNote({ token: persisted || state === 'signingOut' ? undefined : token, returnUrl, leftAt: Date.now() });
    access.set({ state: 'away', returnUrl });
  });
  addEventListener('pageshow', () => {
    const { state, returnUrl } = access.value;
    if (state === 'away') access.set({ state: 'left', returnUrl });
  });
}
