import { useMemo, useState } from 'preact/hooks';
import { useEventTypes } from '../api/eventTypes';
import { matching } from '../catalogue/search';
import { t } from '../i18n';
import { Badge } from '../ui/Badge';
import { Button } from '../ui/Button';
import { TextField } from '../ui/fields';
import { Icon } from '../ui/Icon';
import { Loaded } from '../ui/states';
import { add, covers, remove, treeOf, type TreeNode } from './subscriptions';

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

interface Props {
  selected: string[];
  error: string | undefined;
  onChange: (patterns: string[]) => void;
  onType: (names: string[]) => void;
}

const namesIn = (text: string) => text.split(/[,;]/).map((name) => name.trim()).filter(Boolean);

/** Picks subscriptions from the catalogue's tree. A name that the catalogue lacks can be typed. */
export function EventPicker({ selected, error, onChange, onType }: Props) {
  const query = useEventTypes();
  const [search, setSearch] = useState('');
  const types = useMemo(() => query.data ?? [], [query.data]);
  const found = useMemo(() => matching(types, search.replace(/\*\s*$/, '')), [types, search]);
  const typed = namesIn(search);
  const type = (text: string) => {
    setSearch(text);
    // With a catalogue, the text may only be a search.
    onType(query.data?.length === 0 ? namesIn(text) : []);
  };
  const addTyped = () => {
    onChange(typed.reduce(add, selected));
    type('');
  };
  const toggle = (pattern: string, on: boolean) => onChange(on ? add(selected, pattern) : remove(selected, pattern, treeOf(types)));
  // Enter takes a whole name or pattern, and not a word that was only meant to narrow the tree.
  const complete = found.length === 0 || search.trim().endsWith('*') || found.some(({ field }) => field === search.trim());

  return (
    <div class="stack tight">
      <div class="picker-search">
        <TextField label={t(types.length ? 'picker.search' : 'picker.name')} hint={t('picker.hint')} error={error} value={search} onInput={type} onEnter={() => complete && addTyped()} />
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
              <Button kind="quiet" small icon="close" label={t('action.removeNamed', { name: pattern })} onClick={() => onChange(selected.filter((other) => other !== pattern))} />
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}
