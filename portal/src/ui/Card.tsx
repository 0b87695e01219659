import type { ComponentChildren } from 'preact';

interface Props {
  title?: string;
  description?: string;
  actions?: ComponentChildren;
  /** Lets the content, such as a table, reach the edges. */
  flush?: boolean;
  children: ComponentChildren;
}

export function Card({ title, description, actions, flush, children }: Props) {
  return (
    <section class="card">
      {title && (
        <div class="card-head">
          <div>
            <h2>{title}</h2>
            {description && <p class="muted">{description}</p>}
          </div>
          {actions && <div class="actions">{actions}</div>}
        </div>
      )}
      <div class={flush ? 'card-flush' : 'card-body stack'}>{children}</div>
    </section>
  );
}
