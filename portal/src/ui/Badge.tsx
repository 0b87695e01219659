import type { ComponentChildren } from 'preact';

export type Tone = 'good' | 'warning' | 'bad' | 'info' | 'neutral';

export function Badge({ tone = 'neutral', dot, children }: { tone?: Tone; dot?: boolean; children: ComponentChildren }) {
  return <span class={`badge ${tone}${dot ? ' dot' : ''}`}>{children}</span>;
}

/** Short names, such as event types, with a count in place of those beyond `max`. */
export function Chips({ values, max = Infinity }: { values: readonly string[]; max?: number }) {
  return (
    <span class="chips">
      {values.slice(0, max).map((value) => <code key={value} class="chip">{value}</code>)}
      {values.length > max && <span class="muted small" title={values.slice(max).join(', ')}>+{values.length - max}</span>}
    </span>
  );
}
