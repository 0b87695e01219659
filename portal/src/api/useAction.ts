import { useRef, useState } from 'preact/hooks';
import { asError } from './error';

export interface Action<Args extends unknown[]> {
  /** Does nothing while an earlier run is under way, so a double click acts once. */
  run: (...args: Args) => void;
  busy: boolean;
  error: Error | undefined;
}

export function useAction<Args extends unknown[]>(act: (...args: Args) => Promise<void>, onError?: (error: Error) => void): Action<Args> {
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  const running = useRef(false);
  const run = async (args: Args) => {
    running.current = true;
    setState({ busy: true });
    try {
      await act(...args);
      setState({ busy: false });
    } catch (thrown) {
      setState({ busy: false, error: asError(thrown) });
      onError?.(asError(thrown));
    }
    running.current = false;
  };
  return { run: (...args) => void (running.current || run(args)), busy: state.busy, error: state.error };
}
