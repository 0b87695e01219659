import type { ComponentChildren } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { asError } from '../api/error';
import { route, setFilters, useRoute } from '../app/router';
import { t } from '../i18n';
import { Button } from './Button';
import { Select, TextField, type Options } from './fields';
import { toastError } from './Toasts';
import { typingPauseMs } from './useDebounced';

/** Returns those of the named filters that the address sets. */
export function useFilters<Name extends string>(...names: Name[]): Partial<Record<Name, string>> {
  const { query } = useRoute();
  const filters: Partial<Record<Name, string>> = {};
  for (const name of names) {
    const value = query.get(name)?.trim();
    if (value) filters[name] = value;
  }
  return filters;
}

export const anySet = (filters: object): boolean => Object.keys(filters).length > 0;

export function FilterBar({ children }: { children: ComponentChildren }) {
  return <div class="filters" role="search" aria-label={t('filter.label')}>{children}</div>;
}

function cancel({ timer, lookUp }: { timer?: number; lookUp?: AbortController }): void {
  clearTimeout(timer);
  lookUp?.abort();
}

interface TextFilterProps {
  name: string;
  label: string;
  search?: boolean;
  suggestions?: readonly string[];
  /** A parameter that only holds for the earlier text. */
  clears?: string;
  /** Turns what was typed into what the address gets. */
  resolve?: (text: string, signal: AbortSignal) => Promise<string>;
}

/** A text filter that reaches the address when typing pauses. */
export function TextFilter({ name, label, search, suggestions, clears, resolve }: TextFilterProps) {
  const inAddress = useRoute().query.get(name) ?? '';
  const [typed, setTyped] = useState<string>();
  const [latest, setLatest] = useState({ text: '', value: '' });
  const applied = latest.value === inAddress ? latest.text : inAddress;
  const pending = useRef<{ timer?: number; lookUp?: AbortController }>({});
  useEffect(() => () => cancel(pending.current), []);

  const show = (text: string, value: string) => {
    const before = route.value.query.get(name) ?? '';
    // Refining a search is one step of the history, not one for each pause.
    if (value !== before) setFilters({ [name]: value, ...(clears && { [clears]: null }) }, { replace: before !== '' && value !== '' });
    setLatest({ text, value });
    setTyped(undefined);
  };
  const apply = (text: string) => {
    cancel(pending.current);
    if (!resolve || !text.trim()) {
      show(text, text);
      return;
    }
    const { signal } = (pending.current.lookUp = new AbortController());
    resolve(text.trim(), signal).then(
      (value) => {
        if (!signal.aborted) show(text, value);
      },
      (error: unknown) => {
        if (!signal.aborted) toastError(asError(error));
      },
    );
  };
  const type = (value: string) => {
    setTyped(value);
    cancel(pending.current);
    pending.current.timer = setTimeout(() => apply(value), typingPauseMs);
  };
  return (
    <div class={search ? 'filter-search' : 'filter-text'}>
      <TextField
        hideLabel
        type={search ? 'search' : 'text'}
        label={label}
        placeholder={label}
        value={typed ?? applied}
        suggestions={suggestions}
        onInput={type}
        onEnter={() => apply(typed ?? applied)}
      />
    </div>
  );
}

export function SelectFilter({ name, label, options }: { name: string; label: string; options: Options<string> }) {
  const value = useRoute().query.get(name) ?? '';
  return <Select hideLabel label={label} value={value} options={options} onChange={(chosen) => setFilters({ [name]: chosen })} />;
}

/** A filter that a link has set, and that has no control of its own. */
export function AppliedFilter({ name, label, children }: { name: string; label: string; children?: ComponentChildren }) {
  const value = useRoute().query.get(name);
  if (!value) return null;
  return (
    <span class="applied">
      <span><span class="muted">{label}</span> {children ?? value}</span>
      <Button kind="quiet" small icon="close" label={t('filter.remove', { name: label })} onClick={() => setFilters({ [name]: null })} />
    </span>
  );
}
