import { useRouter } from 'next/navigation';
import { type ReactNode, useState } from 'react';
import type { ServerDetail } from '@/lib/views/server/describe-server';
import { Field, FormDialog, request } from '../form';
import { serverAction, serverHref } from '../links';

export function Curation({ detail: { name, environment, retired } }: { detail: ServerDetail }): ReactNode {
  const router = useRouter();
  const [open, setOpen] = useState<'merge' | 'retire'>();
  const close = (): void => setOpen(undefined);
  const post = (what: string, body?: object): Promise<unknown> =>
    request('POST', serverAction({ server: name, environment }, what), body);
  const merge = async (values: Record<string, string>): Promise<void> => {
    await post('merge', values);
    router.replace(
      serverHref({
        server: values.into?.trim() ?? '',
        environment: values.environment?.trim() || environment,
      }),
    );
  };
  return (
    <div className="flex flex-wrap gap-2">
      <button type="button" onClick={() => setOpen('merge')} className="button">
        Merge into another server…
      </button>
      {!retired && (
        <button type="button" onClick={() => setOpen('retire')} className="button">
          Retire…
        </button>
      )}
      {open === 'merge' && (
        <FormDialog title={`Make ${name} an alias`} submit="Merge" onClose={close} onSubmit={merge}>
          <p className="col-span-full">
            For two names of one server. Its history moves to the other for good, and so does whatever arrives
            under this name.
          </p>
          <Field half label="Of the server" name="into" required />
          <Field half label="In the environment" name="environment" defaultValue={environment} />
        </FormDialog>
      )}
      {open === 'retire' && (
        <FormDialog
          title={`Retire ${name}?`}
          submit="Retire"
          onClose={close}
          onSubmit={() => post('retire').then(() => router.push('/'))}
        >
          <p className="col-span-full">
            It leaves the fleet, and its alert resolves. Its history stays, and it comes back if it reports
            again.
          </p>
        </FormDialog>
      )}
    </div>
  );
}
