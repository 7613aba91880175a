import { type InputHTMLAttributes, type ReactNode, useEffect, useId, useRef, useState } from 'react';
import { mutate } from 'swr';

/** Sends a change, and brings every feed up to date. It throws the API's own words. */
export async function request<Answer>(method: string, url: string, body?: object): Promise<Answer> {
  const init = { method, headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  const response = await fetch(url, init).catch(() => {
    throw new Error('Tailwatch does not answer');
  });
  const answer = (await response.json().catch(() => ({}))) as { error?: string };
  if (!response.ok) throw new Error(answer.error ?? `Tailwatch answered HTTP ${response.status}`);
  await mutate(() => true);
  return answer as Answer;
}

/** Runs one piece of work at a time, and keeps what went wrong. */
export function useWork(): { run: (work: () => Promise<unknown>) => void; busy: boolean; fault: ReactNode } {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  const run = (work: () => Promise<unknown>): void => {
    if (state.busy) return;
    setState({ busy: true });
    work().then(
      () => setState({ busy: false }),
      (error: Error) => setState({ busy: false, error: error.message }),
    );
  };
  const fault = state.error && (
    <p role="alert" className="w-full text-bad wrap-anywhere">
      Not done: {state.error}.
    </p>
  );
  return { run, busy: state.busy, fault };
}

export function Action({
  work,
  primary,
  children,
}: {
  work: () => Promise<unknown>;
  primary?: boolean;
  children: ReactNode;
}): ReactNode {
  const { run, busy, fault } = useWork();
  return (
    <>
      <button
        type="button"
        aria-busy={busy}
        onClick={() => run(work)}
        className={primary ? 'button primary' : 'button'}
      >
        {children}
      </button>
      {fault}
    </>
  );
}

export const valuesOf = (form: HTMLFormElement): Record<string, string> =>
  Object.fromEntries(new FormData(form)) as Record<string, string>;

interface DialogProps {
  title: string;
  submit: string;
  onSubmit: (values: Record<string, string>) => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
}

/** A modal form, which closes once its work is done. */
export function FormDialog({ title, submit, onSubmit, onClose, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const { run, busy, fault } = useWork();
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog
      ref={dialog}
      aria-label={title}
      onClose={onClose}
      className="panel m-auto w-lg max-w-[calc(100vw-1rem)] text-left text-ink backdrop:bg-black/50"
    >
      <form
        className="grid grid-cols-2 gap-3 p-4 whitespace-normal sm:p-5"
        onSubmit={(event) => {
          event.preventDefault();
          const values = valuesOf(event.currentTarget);
          run(() => onSubmit(values).then(() => dialog.current?.close()));
        }}
      >
        <h2 className="col-span-full text-base font-semibold wrap-anywhere">{title}</h2>
        {children}
        <div className="col-span-full mt-1 flex flex-wrap justify-end gap-2">
          {fault}
          <button type="button" onClick={() => dialog.current?.close()} className="button">
            Cancel
          </button>
          <button type="submit" aria-busy={busy} className="button primary">
            {submit}
          </button>
        </div>
      </form>
    </dialog>
  );
}

interface Labelled {
  label: string;
  hint?: ReactNode;
  /** Takes half a row. */
  half?: boolean;
}

function Frame({
  label,
  hint,
  half,
  control,
}: Labelled & { control: (ids: { id: string; 'aria-describedby': string }) => ReactNode }): ReactNode {
  const id = useId();
  return (
    <div className={`flex min-w-0 flex-col gap-1 ${half ? '' : 'col-span-full'}`}>
      <label htmlFor={id} className="text-xs font-medium">
        {label}
      </label>
      {control({ id, 'aria-describedby': `${id}-hint` })}
      <div id={`${id}-hint`} className="text-xs text-soft empty:hidden">
        {hint}
      </div>
    </div>
  );
}

// Under 16 px, a phone zooms in on focus.
const CONTROL = 'control w-full placeholder:text-soft max-sm:text-base';

export function Field({
  label,
  hint,
  half,
  ...input
}: Labelled & InputHTMLAttributes<HTMLInputElement>): ReactNode {
  return (
    <Frame
      {...{ label, hint, half }}
      control={(ids) => (
        <input
          autoComplete="off"
          autoCapitalize="none"
          spellCheck={false}
          {...ids}
          {...input}
          className={CONTROL}
        />
      )}
    />
  );
}

interface ChoiceProps extends Labelled {
  name?: string;
  /** Labels by value. */
  options: Iterable<readonly [string, string]>;
  initial?: string;
  onChange?: (value: string) => void;
}

export function Choice({ name, options, initial, onChange, ...frame }: ChoiceProps): ReactNode {
  return (
    <Frame
      {...frame}
      control={(ids) => (
        <select
          {...ids}
          name={name}
          defaultValue={initial}
          onChange={({ target }) => onChange?.(target.value)}
          className={CONTROL}
        >
          {Array.from(options, ([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      )}
    />
  );
}
