import { type ComponentProps, type ReactNode, useId, useState } from 'react';
import { inLabels } from '@/lib/model/field-labels';
import type { Role } from '@/lib/model/scopes';
import { Button, type ButtonProps, Select, type SelectProps } from './controls';
import { useHasRole } from './layout-context';

export type Action = () => Promise<unknown>;

/** An error inside a form names its fields by their labels. */
function Failure({ message }: { message: string }): ReactNode {
  const [element, setElement] = useState<HTMLElement | null>(null);
  const labels = Array.from(
    element?.closest('form')?.querySelectorAll('label') ?? [],
    ({ control, textContent }) => [control?.getAttribute('name') ?? '', textContent] as const,
  );
  return (
    <p ref={setElement} role="alert" className="w-full text-bad wrap-anywhere">
      Not done: {inLabels(message, new Map(labels))}.
    </p>
  );
}

/** Runs one action at a time, and gives an error message to render if it fails. */
export function useAction(): { run: (action: Action) => void; busy: boolean; error: ReactNode } {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  const run = (action: Action): void => {
    if (state.busy) return;
    setState({ busy: true });
    action().then(
      () => setState({ busy: false }),
      ({ message }: Error) => setState({ busy: false, error: message }),
    );
  };
  const error = state.error && <Failure message={state.error} />;
  return { run, busy: state.busy, error };
}

/** A button that makes a change is shown only to those with the role that it `needs`. The default is admin. */
export type ChangeButtonProps = ButtonProps & { needs?: Role };

export function ActionButton({
  action,
  needs = 'admin',
  ...button
}: ChangeButtonProps & { action: Action }): ReactNode {
  const { run, busy, error } = useAction();
  if (!useHasRole(needs)) return null;
  return (
    <>
      <Button aria-busy={busy} onClick={() => run(action)} {...button} />
      {error}
    </>
  );
}

export const valuesOf = (form: HTMLFormElement): Record<string, string> =>
  Object.fromEntries(new FormData(form)) as Record<string, string>;

// A phone zooms in on a focused control whose text is under 16 px.
const CONTROL = 'w-full placeholder:text-soft max-sm:text-base';

/** These attributes keep the browser from correcting names and ids. */
export const VERBATIM_INPUT = { autoComplete: 'off', autoCapitalize: 'none', spellCheck: false };

type FieldProps = (
  | ComponentProps<'input'>
  | (ComponentProps<'textarea'> & { rows: number })
  | SelectProps
) & { label: string; hint?: string; half?: boolean };

/** Renders a labelled text box, a taller one if it has `rows`, or a select if it has `options`. With `half` it takes half a row. */
export function Field({ label, hint, half, ...control }: FieldProps): ReactNode {
  const id = useId();
  const ids = { id, 'aria-describedby': `${id}-hint` };
  return (
    <div className={`flex min-w-0 flex-col gap-1 ${half ? '' : 'col-span-full'}`}>
      <label htmlFor={id} className="text-xs font-medium">
        {label}
      </label>
      {'options' in control ? (
        <Select {...ids} {...control} className={CONTROL} />
      ) : 'rows' in control ? (
        <textarea
          {...VERBATIM_INPUT}
          {...ids}
          {...control}
          className={`control h-auto py-1.5 lg:h-auto ${CONTROL}`}
        />
      ) : (
        <input {...VERBATIM_INPUT} {...ids} {...control} className={`control ${CONTROL}`} />
      )}
      <div id={`${id}-hint`} className="text-xs text-soft empty:hidden">
        {hint}
      </div>
    </div>
  );
}
