import type { ComponentChildren } from 'preact';
import { useId } from 'preact/hooks';

interface FieldProps {
  label: string;
  hint?: string;
  error?: string;
  /** Keeps the label for screen readers only. */
  hideLabel?: boolean;
}

interface ControlProps {
  id: string;
  'aria-describedby': string | undefined;
  'aria-invalid': true | undefined;
}

function Field({ label, hint, error, hideLabel, children }: FieldProps & { children: (control: ControlProps) => ComponentChildren }) {
  const id = useId();
  const notes = [error && `${id}-error`, hint && `${id}-hint`].filter(Boolean).join(' ');
  return (
    <div class="field">
      <label for={id} class={hideLabel ? 'visually-hidden' : undefined}>{label}</label>
      {children({ id, 'aria-describedby': notes || undefined, 'aria-invalid': error ? true : undefined })}
      <FieldError id={`${id}-error`} error={error} />
      {hint && <p id={`${id}-hint`} class="hint">{hint}</p>}
    </div>
  );
}

export function FieldError({ id, error }: { id?: string; error: string | undefined }) {
  return error ? <p id={id} class="field-error" role="alert">{error}</p> : null;
}

interface TextProps extends FieldProps {
  value: string;
  onInput: (value: string) => void;
  placeholder?: string;
  mono?: boolean;
  disabled?: boolean;
}

interface InputProps extends TextProps {
  type?: 'text' | 'password' | 'search' | 'datetime-local';
  inputMode?: 'url' | 'numeric';
  required?: boolean;
  suggestions?: readonly string[];
  onEnter?: () => void;
  onBlur?: () => void;
}

export function TextField({ value, onInput, placeholder, mono, disabled, type = 'text', inputMode, required, suggestions, onEnter, onBlur, ...field }: InputProps) {
  const onKeyDown = (event: KeyboardEvent) => {
    if (!onEnter || event.key !== 'Enter' || event.isComposing) return;
    event.preventDefault();
    onEnter();
  };
  return (
    <Field {...field}>
      {(control) => (
        <>
          <input
            {...control}
            {...{ value, placeholder, disabled, inputMode, required, onKeyDown, onBlur }}
            type={type}
            class={mono ? 'mono' : undefined}
            list={suggestions && `${control.id}-list`}
            autocomplete={type === 'password' ? 'new-password' : 'off'}
            autocapitalize="off"
            spellcheck={false}
            onInput={(event) => onInput(event.currentTarget.value)}
          />
          {suggestions && <datalist id={`${control.id}-list`}>{suggestions.map((text) => <option key={text} value={text} />)}</datalist>}
        </>
      )}
    </Field>
  );
}

export function TextArea({ value, onInput, placeholder, disabled, rows = 3, ...field }: TextProps & { rows?: number }) {
  return (
    <Field {...field}>
      {(control) => (
        <textarea
          {...control}
          {...{ value, placeholder, disabled, rows }}
          class="mono"
          autocapitalize="off"
          spellcheck={false}
          onInput={(event) => onInput(event.currentTarget.value)}
        />
      )}
    </Field>
  );
}

export type Options<Value> = readonly (readonly [value: Value, label: string])[];

interface SelectProps<Value> extends FieldProps {
  value: Value;
  options: Options<Value>;
  onChange: (value: Value) => void;
  disabled?: boolean;
}

export function Select<Value extends string>({ value, options, onChange, disabled, ...field }: SelectProps<Value>) {
  return (
    <Field {...field}>
      {(control) => (
        <select {...control} value={value} disabled={disabled} onChange={(event) => onChange(event.currentTarget.value as Value)}>
          {options.map(([option, label]) => <option key={option} value={option}>{label}</option>)}
        </select>
      )}
    </Field>
  );
}

export function Checkbox({ label, hint, checked, onChange }: { label: string; hint?: string; checked: boolean; onChange: (checked: boolean) => void }) {
  const id = useId();
  return (
    <div class="check">
      <input id={id} type="checkbox" checked={checked} aria-describedby={hint && `${id}-hint`} onChange={(event) => onChange(event.currentTarget.checked)} />
      <div>
        <label for={id}>{label}</label>
        {hint && <p id={`${id}-hint`} class="hint">{hint}</p>}
      </div>
    </div>
  );
}
