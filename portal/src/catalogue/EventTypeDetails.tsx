import { useState } from 'preact/hooks';
import type { EventType } from '../api/types';
import { href } from '../app/router';
import { useSession } from '../app/session';
import { t } from '../i18n';
import { JsonView } from '../json/JsonView';
import { Badge, Chips } from '../ui/Badge';
import { LinkButton } from '../ui/Button';
import { Card } from '../ui/Card';
import { CopyButton } from '../ui/CopyButton';
import { Fact, Facts } from '../ui/Facts';
import { Notice } from '../ui/Notice';
import { Segmented } from '../ui/Segmented';
import { SchemaView } from './SchemaView';

function Schema({ field, schema }: { field: string; schema: string }) {
  const [view, setView] = useState<'fields' | 'json'>('fields');
  return (
    <>
      <div class="section-head">
        <h3>{t('catalogue.schema')}</h3>
        <Segmented label={t('catalogue.schema')} value={view} onChange={setView} options={[['fields', t('catalogue.fields')], ['json', 'JSON Schema']]} />
      </div>
      {view === 'fields' ? <SchemaView schema={schema} /> : <JsonView text={schema} label="JSON Schema" fileName={`${field}.schema.json`} />}
    </>
  );
}

export function EventTypeDetails({ type: { field, description, schema, example, deprecated, internal, validation, validated, problem, tags } }: { type: EventType }) {
  const { team } = useSession();
  return (
    <Card>
      <div class="section-head">
        <div class="row">
          <h2 class="mono catalogue-title" tabIndex={-1}>{field}</h2>
          <CopyButton small text={field} what={t('column.eventType')} />
          {internal && <Badge tone="info">{t('catalogue.internal')}</Badge>}
        </div>
        <LinkButton small icon="event" href={href('/events', { field })}>{t('catalogue.recent')}</LinkButton>
      </div>
      {description && <p class="schema-text">{description}</p>}
      {problem && <Notice tone="bad" title={t('catalogue.notReady')}>{problem}</Notice>}
      {deprecated && <Notice tone="warning" title={t('catalogue.deprecated')}>{t('catalogue.deprecated.text')}</Notice>}
      {internal && <Notice tone="neutral" icon="lock">{t('catalogue.internal.text')}</Notice>}
      {team && (
        <Facts>
          <Fact name={t('catalogue.validation')}>{t(`catalogue.validation.${validated ? validation : 'None'}`)}</Fact>
          <Fact name={t('event.tags')}>{tags.length > 0 && <Chips values={tags} />}</Fact>
        </Facts>
      )}
      {schema !== undefined && <Schema field={field} schema={schema} />}
      {example !== undefined && <><h3>{t('catalogue.example')}</h3><JsonView text={example} label={t('catalogue.example')} fileName={`${field}.json`} /></>}
      {schema === undefined && example === undefined && <p class="muted">{t('catalogue.undescribed')}</p>}
    </Card>
  );
}
