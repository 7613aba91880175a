import { createContext, type ReactNode, use, useEffect, useRef, useState } from 'react';
import { Button } from './controls';
import { type Action, type ChangeButtonProps, useAction, valuesOf } from './form';
import { useHasRole } from './layout-context';

const CloseDialog = createContext(() => {});

/** Opens the `FormDialog` that is its child. The form is mounted anew each time, so it starts clean. */
export function DialogButton({
  label,
  needs = 'admin',
  children,
  ...button
}: ChangeButtonProps & { label: string }): ReactNode {
  // A dialog tells of its closing a frame late. A click before then must make a new one, so openings are counted.
  const [opened, setOpened] = useState(0);
  const [closed, setClosed] = useState(0);
  if (!useHasRole(needs)) return null;
  return (
    <>
      <Button onClick={() => setOpened(opened + 1)} {...button}>
        {label}
      </Button>
      {opened > closed && (
        <CloseDialog key={opened} value={() => setClosed(opened)}>
          {children}
        </CloseDialog>
      )}
    </>
  );
}

interface DialogProps {
  title: string;
  submit: string;
  onSubmit: (values: Record<string, string>) => Promise<unknown>;
  children: ReactNode;
}

/** This modal form closes when `onSubmit` succeeds, and otherwise shows the error. */
export function FormDialog({ title, submit, onSubmit, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const { run, busy, error } = useAction();
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog
      ref={dialog}
      aria-label={title}
      onClose={use(CloseDialog)}
      className="panel m-auto w-lg max-w-[calc(100vw-1rem)] text-left text-sm wrap-normal text-ink backdrop:bg-black/50"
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
          {error}
          <Button onClick={() => dialog.current?.close()}>Cancel</Button>
          <button type="submit" aria-busy={busy} className="button primary">
            {submit}
          </button>
        </div>
      </form>
    </dialog>
  );
}

type ConfirmProps = { verb: string; subject: string; action: Action; children: ReactNode } & Pick<
  ChangeButtonProps,
  'needs'
>;

/** Asks a question such as "Remove billing?" before it acts. Its children say what will happen. */
export function ConfirmButton({ verb, subject, action, needs, children }: ConfirmProps): ReactNode {
  return (
    <DialogButton label={`${verb}…`} needs={needs}>
      <FormDialog title={`${verb} ${subject}?`} submit={verb} onSubmit={action}>
        <p className="col-span-full">{children}</p>
      </FormDialog>
    </DialogButton>
  );
}
