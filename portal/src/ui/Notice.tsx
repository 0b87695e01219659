import type { ComponentChildren } from 'preact';
import { describe } from '../api/error';
import type { Tone } from './Badge';
import { Icon, type IconName } from './Icon';

const icons: Record<Tone, IconName> = { good: 'succeeded', warning: 'alert', bad: 'alert', info: 'info', neutral: 'info' };

interface Props {
  tone: Tone;
  icon?: IconName;
  title?: string;
  actions?: ComponentChildren;
  role?: 'alert' | 'status';
  children?: ComponentChildren;
}

export function Notice({ tone, icon, title, actions, role, children }: Props) {
  return (
    <div class={`notice ${tone}`} role={role}>
      <Icon name={icon ?? icons[tone]} />
      <div class="notice-text">
        {title && <strong>{title}</strong>}
        {children}
      </div>
      {actions && <div class="actions">{actions}</div>}
    </div>
  );
}

export function ErrorNotice({ error }: { error: Error | undefined }) {
  return error ? <Notice tone="bad" role="alert">{describe(error)}</Notice> : null;
}
