import type { ComponentChildren } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { route, setFilters, useRoute } from '../app/router';
import { t } from '../i18n';
import { Button } from './Button';
import { Select, TextField, type Options } from './fields';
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

/** A text filter that reaches the address when typing pauses. */
export function TextFilter({ name, label, search, suggestions }: { name: string; label: string; search?: boolean; suggestions?: readonly string[] }) {
  const applied = useRoute().query.get(name) ?? '';
  const [typed, setTyped] = useState<string>();
  const timer = useRef<number>();
  useEffect(() => () => clearTimeout(timer.current), []);

  const apply = (value: string) => {
    clearTimeout(timer.current);
    const before = route.value.query.get(name) ?? '';
    // Refining a search is one step of the history, not one for each pause.
    if (value !== before) setFilters({ [name]: value }, { replace: before !== '' && value !== '' });
    setTyped(undefined);
  };
  const type = (value: string) => {
    setTyped(value);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => apply(value), typingPauseMs);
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
