import { useId } from 'preact/hooks';
import type { Options } from './fields';

interface Props<Value> {
  label: string;
  value: Value;
  options: Options<Value>;
  onChange: (value: Value) => void;
}

/** A few choices side by side. They are radio buttons underneath, so the arrow keys work. */
export function Segmented<Value extends string>({ label, value, options, onChange }: Props<Value>) {
  const name = useId();
  return (
    <div class="segmented" role="radiogroup" aria-label={label}>
      {options.map(([option, text]) => (
        <label key={option}>
          <input type="radio" name={name} checked={option === value} onChange={() => onChange(option)} />
          {text}
        </label>
      ))}
    </div>
  );
}
