import { useEffect, useState } from 'preact/hooks';

export const typingPauseMs = 350;

/** Follows a value once it has stopped changing. */
export function useDebounced<T>(value: T, pauseMs = typingPauseMs): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), pauseMs);
    return () => clearTimeout(timer);
  }, [value, pauseMs]);
  return settled;
}
