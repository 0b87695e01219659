// A token may make 20 requests a second. The page keeps to less than half, which leaves room for a second tab.
const gapMs = 125;
const burst = 30;

let paidUntil = 0;
let heldUntil = 0;

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** Resolves when the next request may start. */
export async function takeTurn(): Promise<void> {
  const now = performance.now();
  paidUntil = Math.max(paidUntil, now, heldUntil) + gapMs;
  const wait = Math.max(paidUntil - burst * gapMs, heldUntil) - now;
  if (wait > 0) await sleep(wait);
}

/** Holds every request back for a while. */
export function holdBack(ms: number): void {
  heldUntil = performance.now() + ms;
}
