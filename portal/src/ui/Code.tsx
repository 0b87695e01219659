import type { ComponentChildren } from 'preact';

interface Props {
  label: string;
  toolbar?: ComponentChildren;
  footer?: ComponentChildren;
  /** Scrolls long lines instead of wrapping them. */
  keepLines?: boolean;
  children: ComponentChildren;
}

export function Code({ label, toolbar, footer, keepLines, children }: Props) {
  return (
    <div class="code">
      {toolbar && <div class="code-bar">{toolbar}</div>}
      <pre class={keepLines ? 'keep-lines' : undefined} tabIndex={0} role="group" aria-label={label} translate={false}>{children}</pre>
      {footer && <div class="code-bar">{footer}</div>}
    </div>
  );
}
