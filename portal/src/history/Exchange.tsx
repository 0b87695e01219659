import { useMemo } from 'preact/hooks';
import { getSentRequest, type SentRequest } from '../api/deliveries';
import { hasStatus } from '../api/error';
import type { DeliveryWithAttempts } from '../api/types';
import { useQuery } from '../api/useQuery';
import { t } from '../i18n';
import { JsonView } from '../json/JsonView';
import { isJson } from '../json/scan';
import { Code } from '../ui/Code';
import { CopyButton } from '../ui/CopyButton';
import { Loaded } from '../ui/states';
import { curlCommand } from './curl';
import { Answer } from './outcome';

export type Attempt = DeliveryWithAttempts['attempts'][number];

function HeaderList({ label, headers }: { label: string; headers: Record<string, string> }) {
  const entries = Object.entries(headers);
  if (entries.length === 0) return null;
  return <Code label={label}>{entries.map(([name, value]) => <div key={name} class="header-line"><span class="token-key">{name}:</span> {value}</div>)}</Code>;
}

function Sent({ request: { headers, body }, fileName }: { request: SentRequest; fileName: string }) {
  const json = useMemo(() => isJson(body), [body]);
  const label = t('request.body');
  return (
    <>
      <HeaderList label={t('request.headers')} headers={headers} />
      {Object.values(headers).some((value) => value.includes('[hidden]')) && <p class="muted small">{t('request.hidden')}</p>}
      {json ? <JsonView text={body} label={label} fileName={fileName} /> : body && <Code label={label}>{body}</Code>}
    </>
  );
}

/** What an attempt sent, beside what came back. */
export function Exchange({ deliveryId, attempt }: { deliveryId: string; attempt: Attempt }) {
  const { url, attempt: number, responseHeaders } = attempt;
  const query = useQuery([deliveryId, number], (signal) => getSentRequest(deliveryId, number, signal));
  const request = query.data;
  const overHttp = /^http/i.test(url ?? '');
  return (
    <div class="halves top">
      <div class="stack tight">
        <div class="exchange-head">
          <h3>{t('request.title')}</h3>
          {request && overHttp && <CopyButton small text={() => Promise.resolve(curlCommand(request))} what="curl">{t('request.copyAsCurl')}</CopyButton>}
        </div>
        {url && <p class="muted small mono">{overHttp && 'POST '}{url}</p>}
        {hasStatus(query.error, 409)
          ? <p class="muted small">{t('request.unavailable')}</p>
          : <Loaded query={query}>{(sent) => <Sent request={sent} fileName={`${deliveryId}-${number}.json`} />}</Loaded>}
      </div>
      <div class="stack tight">
        <div class="exchange-head"><h3>{t('attempt.response')}</h3></div>
        {attempt.responseStatus === null && !attempt.error && <p class="muted small">{t('attempt.acknowledged')}</p>}
        {attempt.responseStatus !== null && <p class="muted small mono">HTTP {attempt.responseStatus}</p>}
        <HeaderList label={t('attempt.responseHeaders')} headers={responseHeaders} />
        <Answer {...attempt} />
      </div>
    </div>
  );
}
