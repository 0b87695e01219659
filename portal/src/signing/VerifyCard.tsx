import { setFilters, useRoute } from '../app/router';
import { t } from '../i18n';
import { Card } from '../ui/Card';
import { Code } from '../ui/Code';
import { CopyButton } from '../ui/CopyButton';
import { Segmented } from '../ui/Segmented';
import ed25519Go from './snippets/ed25519.go.txt';
import ed25519Node from './snippets/ed25519.mjs.txt';
import ed25519Php from './snippets/ed25519.php.txt';
import ed25519Python from './snippets/ed25519.py.txt';
import hmacGo from './snippets/hmac.go.txt';
import hmacJava from './snippets/hmac.java.txt';
import hmacNode from './snippets/hmac.mjs.txt';
import hmacPhp from './snippets/hmac.php.txt';
import hmacPython from './snippets/hmac.py.txt';
import hmacRuby from './snippets/hmac.rb.txt';

// The snippets check the Standard Webhooks headers, whose names do not depend on --header-prefix, and which carry
// both signatures during a rotation.
const hmac = { 'Node.js': hmacNode, Python: hmacPython, Go: hmacGo, PHP: hmacPhp, Ruby: hmacRuby, Java: hmacJava };
const ed25519 = { 'Node.js': ed25519Node, Python: ed25519Python, Go: ed25519Go, PHP: ed25519Php };

const tokens = /("[^"\n]*"|'[^'\n]*'|`[^`\n]*`)|((?:\/\/|#) .*)|\b(import|from|export|function|func|def|return|const|if|for|foreach|in|package|require|class|static|final|new|try|except|end|unless|throws|range)\b/g;

function colour(code: string) {
  const kinds = [undefined, 'token-string', 'token-comment', 'token-key'];
  return code.split(tokens).map((part: string | undefined, i) => (part && i % 4 ? <span key={i} class={kinds[i % 4]}>{part}</span> : part));
}

export function VerifyCard({ asymmetric }: { asymmetric: boolean }) {
  const snippets = Object.entries(asymmetric ? ed25519 : hmac);
  const wanted = useRoute().query.get('code');
  const [name, code] = snippets.find(([language]) => language === wanted) ?? snippets[0] ?? ['', ''];
  const toolbar = (
    <>
      <Segmented label={t('verify.language')} value={name} options={snippets.map(([language]) => [language, language] as const)} onChange={(chosen) => setFilters({ code: chosen }, { replace: true })} />
      <span class="push"><CopyButton text={code} what={t('verify.code')} /></span>
    </>
  );
  return (
    <Card title={t('verify.title')} description={t('verify.text')}>
      <Code keepLines label={t('verify.code')} toolbar={toolbar}>{colour(code.trimEnd())}</Code>
    </Card>
  );
}
