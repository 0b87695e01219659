import { useEffect, useRef, useState } from 'preact/hooks';
import { Store } from '../app/store';
import { ApiError, asError } from './error';

export interface QueryResult<T> {
  data: T | undefined;
  /** Set beside `data` when a refresh has failed. */
  error: Error | undefined;
  reload: () => void;
}

/** How often to ask again, in milliseconds. */
export const often = 3000;
export const seldom = 15_000;

const maxBackoffMs = 60_000;
const changes = new Store(0);

/** Makes everything on the screen load again, after a change. */
export function refreshAll(): void {
  changes.set(changes.value + 1);
}

/**
 * Loads what `key` stands for, and again whenever the key changes. With `pollMs` it keeps the result fresh
 * while the page is visible, with one request at a time, and more slowly while they fail.
 */
export function useQuery<T>(key: unknown, load: (signal: AbortSignal) => Promise<T>, pollMs = 0): QueryResult<T> {
  const id = JSON.stringify(key);
  const [result, setResult] = useState<{ id: string; data?: T; error?: Error }>();
  const [reloads, setReloads] = useState(0);
  const latest = useRef({ load, pollMs });
  latest.current = { load, pollMs };
  const poll = useRef<() => void>();

  useEffect(() => {
    let controller = new AbortController();
    let timer: number | undefined;
    let running = false;
    let failures = 0;

    const run = async () => {
      clearTimeout(timer);
      controller.abort();
      const { signal } = (controller = new AbortController());
      running = true;
      try {
        const data = await latest.current.load(signal);
        if (signal.aborted) return;
        failures = 0;
        setResult({ id, data });
      } catch (thrown) {
        if (signal.aborted) return;
        failures++;
        const keep = thrown instanceof ApiError && thrown.temporary;
        setResult((last) => ({ id, data: keep && last?.id === id ? last.data : undefined, error: asError(thrown) }));
      }
      running = false;
      if (latest.current.pollMs) timer = setTimeout(pollNow, Math.min(latest.current.pollMs * 2 ** failures, maxBackoffMs));
    };
    const pollNow = () => {
      if (latest.current.pollMs && !document.hidden && !running) void run();
    };

    void run();
    poll.current = pollNow;
    document.addEventListener('visibilitychange', pollNow);
    const unsubscribe = changes.subscribe(() => void run());
    return () => {
      clearTimeout(timer);
      controller.abort();
      document.removeEventListener('visibilitychange', pollNow);
      unsubscribe();
    };
  }, [id, reloads]);

  const polling = pollMs > 0;
  useEffect(() => poll.current?.(), [polling]);

  const current = result?.id === id ? result : undefined;
  const reload = () => {
    setResult((last) => last && { ...last, error: undefined });
    setReloads(reloads + 1);
  };
  return { data: current?.data, error: current?.error, reload };
}
