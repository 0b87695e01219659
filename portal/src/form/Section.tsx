import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { Icon } from '../ui/Icon';

interface Props {
  title: string;
  description: string;
  startOpen: boolean;
  children: ComponentChildren;
}

/** A part of the form that most endpoints do not need. */
export function Section({ title, description, startOpen, children }: Props) {
  const [open, setOpen] = useState(startOpen);
  return (
    <details class="card" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary class="card-head">
        <div><h2>{title}</h2><p class="muted">{description}</p></div>
        <Icon name="next" />
      </summary>
      <div class="card-body stack">{children}</div>
    </details>
  );
}
