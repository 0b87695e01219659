import { useEffect, useState } from 'preact/hooks';
import { t } from '../i18n';
import { Button } from './Button';
import { toastError } from './Toasts';

async function copy(text: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // The clipboard API needs HTTPS and, in a frame, the parent's permission. The older command needs neither.
    const fill = (event: ClipboardEvent) => {
      event.clipboardData?.setData('text/plain', text);
      event.preventDefault();
    };
    document.addEventListener('copy', fill);
    // eslint-disable-next-line @typescript-eslint/no-deprecated
    const copied = document.execCommand('copy');
    document.removeEventListener('copy', fill);
    if (!copied) throw new Error(t('copy.failed'));
  }
}

/** Copies `text`, which may be a function that fetches it. Without words of its own, the button is an icon that is named after `what`. */
export function CopyButton({ text, what, small, children }: { text: string | (() => Promise<string>); what: string; small?: boolean; children?: string }) {
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    const timer = copied ? setTimeout(() => setCopied(false), 2000) : undefined;
    return () => clearTimeout(timer);
  }, [copied]);

  const run = async () => {
    await copy(typeof text === 'string' ? text : await text());
    setCopied(true);
  };
  return (
    <span class="copy">
      <Button kind={children ? 'plain' : 'quiet'} small={small} icon={copied ? 'check' : 'copy'} label={children ?? t('copy.label', { what })} onClick={() => void run().catch(toastError)}>
        {children}
      </Button>
      <span class="visually-hidden" aria-live="polite">{copied && t('copy.done')}</span>
    </span>
  );
}

export function Copyable({ text, what }: { text: string; what: string }) {
  return <span class="copyable"><code>{text}</code><CopyButton small text={text} what={what} /></span>;
}
