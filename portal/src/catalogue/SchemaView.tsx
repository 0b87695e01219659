import { useMemo, useState } from 'preact/hooks';
import { t } from '../i18n';
import { stringOf } from '../json/scan';
import { Badge, Chips } from '../ui/Badge';
import { Button } from '../ui/Button';
import { Icon } from '../ui/Icon';
import { SchemaReader, type Part, type Shape } from './schema';

const shownAtOnce = 100;

/** A property of the top level starts open if it has no more parts than this. */
const maxOpenParts = 12;

function PartName({ part: { kind, name } }: { part: Part }) {
  if (kind === 'property') return <code class="schema-name">{name}</code>;
  if (kind === 'item') return <code class="schema-name">[{name}]</code>;
  return <em>{kind === 'others' ? t('schema.others') : t(`schema.${kind}`, { name })}</em>;
}

function Notes({ shape: { description, values, rules } }: { shape: Shape }) {
  return (
    <>
      {description && <p class="schema-text">{description}</p>}
      {values.length > 0 && <div class="schema-notes"><span class="muted small">{t('schema.values', { count: values.length })}</span><Chips values={values} max={30} /></div>}
      {rules.length > 0 && (
        <div class="schema-notes">{rules.map(([keyword, value]) => <span key={keyword} class="muted small">{keyword}: <code>{stringOf(value) ?? value}</code></span>)}</div>
      )}
    </>
  );
}

function PartView({ reader, part, top }: { reader: SchemaReader; part: Part; top: boolean }) {
  const shape = useMemo(() => reader.read(part.schema), [reader, part.schema]);
  const [open, setOpen] = useState(top && shape.parts.length <= maxOpenParts);
  const onlyProperties = shape.parts.every(({ kind }) => kind === 'property');
  return (
    <li>
      <div class="schema-head">
        <PartName part={part} />
        <span class="muted small mono">{shape.type}</span>
        {part.required && <span class="toned warning small">{t('schema.required')}</span>}
        {shape.deprecated && <Badge tone="warning">{t('catalogue.deprecated')}</Badge>}
      </div>
      <Notes shape={shape} />
      {shape.parts.length > 0 && (
        <>
          <button type="button" class="schema-toggle small" aria-expanded={open} onClick={() => setOpen(!open)}>
            <Icon name="next" />
            {t(onlyProperties ? 'schema.properties' : 'schema.parts', { count: shape.parts.length })}
            <span class="visually-hidden">: {part.name}</span>
          </button>
          {open && <Parts reader={reader} parts={shape.parts} top={false} />}
        </>
      )}
    </li>
  );
}

function Parts({ reader, parts, top }: { reader: SchemaReader; parts: Part[]; top: boolean }) {
  const [shown, setShown] = useState(shownAtOnce);
  return (
    <ul class="schema">
      {parts.slice(0, shown).map((part, i) => <PartView key={i} reader={reader} part={part} top={top} />)}
      {parts.length > shown && <li><div><Button small onClick={() => setShown(shown + shownAtOnce)}>{t('history.showMore', { count: parts.length - shown })}</Button></div></li>}
    </ul>
  );
}

/** A JSON Schema as a list of fields. Conditions such as `if` and `not` are left to its JSON. */
export function SchemaView({ schema }: { schema: string }) {
  const { reader, shape } = useMemo(() => {
    const reader = new SchemaReader(schema);
    return { reader, shape: reader.read(schema) };
  }, [schema]);
  const described = shape.type !== 'object' || shape.parts.length === 0;
  return (
    <div class="stack tight">
      {described && <p class="muted">{shape.type ? <>{t('schema.payloadIs')} <code>{shape.type}</code></> : shape.parts.length === 0 && t('schema.noFields')}</p>}
      <Notes shape={shape} />
      {shape.parts.length > 0 && <Parts reader={reader} parts={shape.parts} top />}
    </div>
  );
}
