import type { ComponentChild } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { t } from '../i18n';
import { formatBytes } from '../i18n/format';
import { Button } from '../ui/Button';
import { Code } from '../ui/Code';
import { CopyButton } from '../ui/CopyButton';
import { saveFile } from '../ui/saveFile';
import { Segmented } from '../ui/Segmented';
import { indent } from './indent';
import { skipSpace, tokenEnd } from './scan';

/** This much is coloured and shown at first. The rest comes on request, as plain text. */
const previewLength = 20_000;

function colour(text: string): ComponentChild[] {
  const parts: ComponentChild[] = [];
  let plainFrom = 0;
  let at = skipSpace(text, 0);
  while (at < Math.min(text.length, previewLength)) {
    const end = tokenEnd(text, at);
    const next = skipSpace(text, end);
    if (!'{}[],:'.includes(text.charAt(at))) {
      const kind = text[at] !== '"' ? 'literal' : text[next] === ':' ? 'key' : 'string';
      parts.push(text.slice(plainFrom, at), <span class={`token-${kind}`}>{text.slice(at, end)}</span>);
      plainFrom = end;
    }
    at = next;
  }
  return [...parts, text.slice(plainFrom)];
}

/** Shows JSON text. Copying and downloading always give the original bytes. */
export function JsonView({ text, label, fileName }: { text: string; label: string; fileName: string }) {
  const [view, setView] = useState<'formatted' | 'raw'>('formatted');
  const [whole, setWhole] = useState(false);
  const bytes = useMemo(() => new Blob([text]).size, [text]);
  const { content, cut } = useMemo(() => {
    const limit = whole ? Infinity : previewLength;
    const shown = view === 'raw' ? text : indent(text, limit);
    return { content: colour(shown.slice(0, limit)), cut: shown.length > limit };
  }, [text, view, whole]);

  return (
    <Code
      label={label}
      toolbar={
        <>
          <Segmented label={t('json.view')} value={view} onChange={setView} options={[['formatted', t('json.formatted')], ['raw', t('json.raw')]]} />
          <span class="muted small push">{formatBytes(bytes)}</span>
          <CopyButton text={text} what={label} />
          <Button kind="quiet" icon="download" label={t('json.download', { what: label })} onClick={() => saveFile(fileName, text, 'application/json')} />
        </>
      }
      footer={
        cut && (
          <>
            <span class="muted small">{t('json.cut')}</span>
            <Button small onClick={() => setWhole(true)}>{t('json.showAll')}</Button>
          </>
        )
      }
    >
      {content}
    </Code>
  );
}
