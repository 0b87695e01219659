import type { ComponentChildren } from 'preact';
import { useEffect } from 'preact/hooks';
import { useSession } from '../app/session';
import { Icon } from './Icon';

interface Props {
  title: string;
  description?: ComponentChildren;
  badges?: ComponentChildren;
  actions?: ComponentChildren;
  parent?: { href: string; label: string };
  narrow?: boolean;
  children: ComponentChildren;
}

export function Screen({ title, description, badges, actions, parent, narrow, children }: Props) {
  const { name } = useSession().config;
  useEffect(() => {
    document.title = `${title} · ${name || 'Webhooks'}`;
  }, [title, name]);

  return (
    <div class={narrow ? 'screen narrow' : 'screen'}>
      <div class="screen-head">
        {parent && <div class="parent"><a href={parent.href}><Icon name="previous" />{parent.label}</a></div>}
        <div class="screen-title">
          <div class="row"><h1>{title}</h1>{badges}</div>
          {description && <div class="muted">{description}</div>}
        </div>
        {actions && <div class="actions">{actions}</div>}
      </div>
      {children}
    </div>
  );
}
