export const maxIgnoredSkewMs = 5000;

let skew = 0;

/** Learns the server's time from a reply. The header has whole seconds, so a small difference is ignored. */
export function noteServerTime(response: Response): void {
  const difference = Date.parse(response.headers.get('Date') ?? '') - Date.now();
  if (!Number.isNaN(difference)) skew = Math.abs(difference) > maxIgnoredSkewMs ? difference : 0;
}

/** The time by the server's clock, which is the one that ends tokens and stamps events. */
export const now = (): number => Date.now() + skew;
