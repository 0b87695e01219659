import type { ComponentChildren } from 'preact';
import { Icon, type IconName } from './Icon';

interface Look {
  kind?: 'primary' | 'plain' | 'quiet' | 'danger';
  icon?: IconName;
  small?: boolean;
  /** The accessible name, where the text alone does not say enough or there is none. */
  label?: string;
  children?: ComponentChildren;
}

const classOf = ({ kind = 'plain', small, children }: Look) => `button ${kind}${small ? ' compact' : ''}${children ? '' : ' square'}`;

export function Button(props: Look & { onClick?: () => void; submit?: boolean; busy?: boolean; disabled?: boolean }) {
  const { icon, label, children, onClick, submit, busy, disabled } = props;
  // A busy button stays enabled, because disabling it would drop the keyboard's focus.
  return (
    <button
      type={submit ? 'submit' : 'button'}
      class={classOf(props)}
      aria-label={label}
      title={children ? undefined : label}
      aria-disabled={busy || undefined}
      disabled={disabled}
      onClick={busy ? undefined : onClick}
    >
      {busy ? <span class="spinner" /> : icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

export function LinkButton(props: Look & { href: string; target?: '_top' }) {
  return (
    <a class={classOf(props)} href={props.href} target={props.target} aria-label={props.label}>
      {props.icon && <Icon name={props.icon} />}
      {props.children}
    </a>
  );
}
