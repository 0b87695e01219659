import { useLayoutEffect, useMemo, useState } from 'preact/hooks';
import { useEventTypes } from '../api/eventTypes';
import { matching } from '../catalogue/search';
import { t } from '../i18n';
import { Badge } from '../ui/Badge';
import { Button } from '../ui/Button';
import { TextField } from '../ui/fields';
import { Icon } from '../ui/Icon';
import { Loaded } from '../ui/states';
import type { SectionProps } from './draft';
import { add, covers, rejoin, remove, treeOf, type TreeNode } from './subscriptions';

/** With more types than this, groups start closed. */
const maxOpenTypes = 40;

interface BranchProps {
  node: TreeNode;
  selected: string[];
  startOpen: boolean;
  toggle: (pattern: string, on: boolean) => void;
}

function Branch({ node, ...shared }: BranchProps) {
  const { pattern, type, children } = node;
  const [opened, setOpened] = useState<boolean>();
  const open = opened ?? shared.startOpen;
  const checked = shared.selected.some((other) => covers(other, pattern));
  const partly = !checked && shared.selected.some((other) => covers(pattern, other));
  return (
    <li>
      <div class="tree-row">
        {!type && (
          <button type="button" class="tree-toggle" aria-expanded={open} aria-label={t('picker.group', { name: pattern })} onClick={() => setOpened(!open)}>
            <Icon name="next" />
          </button>
        )}
        <label>
          <input type="checkbox" aria-label={pattern} checked={checked} indeterminate={partly} onChange={() => shared.toggle(pattern, !checked)} />
          <code>{pattern}</code>
          {type?.deprecated && <Badge tone="warning">{t('catalogue.deprecated')}</Badge>}
          <span class="muted small truncate">{type?.description}</span>
        </label>
      </div>
      {open && !type && <ul>{children.map((child) => <Branch key={child.pattern} node={child} {...shared} />)}</ul>}
    </li>
  );
}

const namesIn = (text: string) => text.split(/[,;]/).map((name) => name.trim()).filter(Boolean);

/** Picks subscriptions from the catalogue's tree. A name that the catalogue lacks can be typed. */
export function EventPicker({ draft: { events: selected, splitPatterns, typedEvents }, set, errorOf }: SectionProps) {
  const query = useEventTypes();
  const [search, setSearch] = useState('');
  // Once the user has ticked or unticked something that the text found, the text is known to be a search.
  const [searched, setSearched] = useState(false);
  const types = useMemo(() => query.data ?? [], [query.data]);
  const found = useMemo(() => matching(types, search.replace(/\*\s*$/, '')), [types, search]);
  const typed = namesIn(search);
  // Enter and Save take a whole name or pattern, and not a word that may only be meant to narrow the tree.
  const complete = found.length === 0 || search.trim().endsWith('*') || found.some(({ field }) => field === search.trim());
  const pending = searched ? '' : search.trim();
  useLayoutEffect(() => set({ typedEvents: complete ? namesIn(pending) : [], unclearEvent: complete ? '' : pending }), [pending, complete, set]);

  const type = (text: string) => {
    setSearch(text);
    setSearched(false);
  };
  const choose = (patterns: string[]) => set({ events: rejoin(patterns.reduce(add, selected), splitPatterns, types) });
  const addTyped = () => {
    choose(typed);
    type('');
  };
  const drop = (pattern: string, events: string[]) => {
    const wider = selected.filter((other) => other !== pattern && covers(other, pattern));
    const split = selected.filter((other) => wider.some((wide) => covers(wide, other)));
    set({ events, splitPatterns: [...splitPatterns, ...split].filter((other) => !covers(pattern, other)) });
    if (found.some(({ field }) => covers(pattern, field))) setSearched(true);
  };
  const toggle = (pattern: string, on: boolean) => {
    if (on) choose([pattern]);
    else drop(pattern, remove(selected, pattern, treeOf(types)));
    setSearched(true);
  };
  const isNew = (pattern: string) => !selected.some((other) => covers(other, pattern));
  const [unadded, narrowed] = [typedEvents.filter(isNew), splitPatterns.filter((pattern) => pattern.endsWith('*') && isNew(pattern))];

  return (
    <div class="stack tight">
      <div class="picker-search">
        <TextField label={t(types.length ? 'picker.search' : 'picker.name')} hint={t('picker.hint')} error={errorOf('events')} value={search} onInput={type} onEnter={() => complete && addTyped()} />
        <Button icon="plus" disabled={typed.length === 0} onClick={addTyped}>{t('action.add')}</Button>
      </div>
      <Loaded query={query}>
        {() => types.length > 0 && (
          <div class="tree" role="group" aria-label={t('nav.catalogue')}>
            {found.length === 0 && <p class="muted">{t('picker.noMatch')}</p>}
            <ul>{treeOf(found).map((node) => <Branch key={`${node.pattern} ${search}`} node={node} selected={selected} startOpen={found.length <= maxOpenTypes} toggle={toggle} />)}</ul>
          </div>
        )}
      </Loaded>
      {selected.length > 0 && (
        <ul class="chips" aria-label={t('picker.selected')}>
          {selected.map((pattern) => (
            <li key={pattern} class="applied">
              <code>{pattern}</code>
              <Button kind="quiet" small icon="close" label={t('action.removeNamed', { name: pattern })} onClick={() => drop(pattern, selected.filter((other) => other !== pattern))} />
            </li>
          ))}
        </ul>
      )}
      {unadded.length > 0 && <p class="hint">{t('picker.unadded', { names: unadded.join(', ') })}</p>}
      {narrowed.length > 0 && <p class="hint">{t('picker.narrowed', { names: [...new Set(narrowed)].join(', ') })}</p>}
    </div>
  );
}
