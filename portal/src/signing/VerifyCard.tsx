import { api, data } from '../api/client';
import { byId } from '../api/endpoints';
import type { Endpoint } from '../api/types';
import { useQuery } from '../api/useQuery';
import { setFilters, useRoute } from '../app/router';
import { language, t } from '../i18n';
import { Card } from '../ui/Card';
import { Code } from '../ui/Code';
import { CopyButton } from '../ui/CopyButton';
import { Select } from '../ui/fields';
import { Notice } from '../ui/Notice';
import { Segmented } from '../ui/Segmented';
import { Loaded } from '../ui/states';
import { ed25519Code, hmacCode, signsTime, standard, unsentParts, type Signatures } from './code';

const tokens = /("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|`[^`\n]*`)|((?:\/\/|#) .*)|\b(import|from|export|function|func|def|return|const|if|for|foreach|in|package|require|class|static|final|new|try|except|end|unless|throws|range)\b/g;

function colour(code: string) {
  const kinds = [undefined, 'token-string', 'token-comment', 'token-key'];
  return code.split(tokens).map((part: string | undefined, i) => (part && i % 4 ? <span key={i} class={kinds[i % 4]}>{part}</span> : part));
}

function Snippet({ snippets }: { snippets: [language: string, code: string][] }) {
  const wanted = useRoute().query.get('code');
  const [name, code] = snippets.find(([known]) => known === wanted) ?? snippets[0] ?? ['', ''];
  const toolbar = (
    <>
      <Segmented label={t('verify.language')} value={name} options={snippets.map(([known]) => [known, known] as const)} onChange={(chosen) => setFilters({ code: chosen }, { replace: true })} />
      <span class="push"><CopyButton text={code} what={t('verify.code')} /></span>
    </>
  );
  return <Code keepLines label={t('verify.code')} toolbar={toolbar}>{colour(code.trimEnd())}</Code>;
}

/** Starts with the endpoint's own signature, unless that would let a request be replayed, or cannot be checked. */
function LayoutChoice(sent: Signatures) {
  const [all, wanted] = [[...sent.layouts, standard], useRoute().query.get('header')];
  const layout = all.find(({ header }) => header === wanted) ?? all.find((one) => signsTime(one) && unsentParts(one, sent).length === 0) ?? standard;
  const unsent = unsentParts(layout, sent);
  const headers = all.map(({ header }) => header);
  const choice = <Select label={t('verify.header')} value={layout.header} options={headers.map((header) => [header, header] as const)} onChange={(header) => setFilters({ header }, { replace: true })} />;
  return (
    <Card title={t('verify.title')} description={t('verify.several', { headers: new Intl.ListFormat(language.value).format(headers) })}>
      {choice}
      {!signsTime(layout) && <Notice tone="warning">{t('verify.untimed')}</Notice>}
      {!layout.separator && <Notice tone="info">{t('verify.unrotated')}</Notice>}
      {unsent.length > 0 ? <Notice tone="warning">{t('verify.unsent', { parts: unsent.join(', ') })}</Notice> : <Snippet snippets={hmacCode(layout, sent)} />}
    </Card>
  );
}

export function VerifyCard({ endpoint: { id, signingKeyType, signatures } }: { endpoint: Endpoint }) {
  const query = useQuery([id, signatures], (signal) => data(api.GET('/webhook-endpoints/{id}/signatures', { params: byId(id), signal })));
  return (
    <Loaded framed query={query}>
      {(sent) =>
        sent.layouts.length > 0 ? (
          <LayoutChoice {...sent} />
        ) : (
          <Card title={t('verify.title')} description={t('verify.text')}>
            <Snippet snippets={signingKeyType === 'Ed25519' ? ed25519Code : hmacCode(standard, sent)} />
          </Card>
        )
      }
    </Loaded>
  );
}
