import { useRouter } from 'next/navigation';
import type { ReactNode } from 'react';
import type { ServerDetail } from '@/lib/views/server/describe-server';
import { request } from '../api';
import { ConfirmButton, DialogButton, FormDialog } from '../dialog';
import { Field } from '../form';
import { serverApi, serverHref } from '../links';
import { ObjectiveDialog } from '../objectives/objective-dialog';
import { OwnerDialog } from '../owners/owner-dialog';
import { SettingsDialog } from './settings-dialog';

export function ManageServer({
  name,
  environment,
  retired,
  tools,
  hasProbe,
}: ServerDetail & { hasProbe: boolean }): ReactNode {
  const router = useRouter();
  const post = (what: string, body?: object): Promise<unknown> =>
    request('POST', serverApi({ server: name, environment }, `/${what}`), body);
  const merge = async (values: Record<string, string>): Promise<void> => {
    await post('merge', values);
    const server = values.into?.trim() ?? '';
    router.replace(serverHref({ server, environment: values.environment?.trim() || environment }));
  };
  const retire = (): Promise<void> => post('retire').then(() => router.push('/'));
  return (
    <div className="flex flex-wrap gap-2 empty:hidden">
      <DialogButton label="Owner and runbook…">
        <OwnerDialog of={{ server: name, environment }} />
      </DialogButton>
      <DialogButton label="Add an objective…">
        <ObjectiveDialog of={{ server: name, environment }} tools={tools.map((tool) => tool.name)} />
      </DialogButton>
      {!hasProbe && (
        <DialogButton label="Add a probe…">
          <SettingsDialog of={{ server: name, environment }} />
        </DialogButton>
      )}
      <DialogButton label="Merge into another server…">
        <FormDialog title={`Make ${name} an alias`} submit="Merge" onSubmit={merge}>
          <p className="col-span-full">
            For two names of one server. Its history moves to the other for good, and so does whatever arrives
            under this name.
          </p>
          <Field half label="Of the server" name="into" required />
          <Field half label="In the environment" name="environment" defaultValue={environment} />
        </FormDialog>
      </DialogButton>
      {!retired && (
        <ConfirmButton verb="Retire" subject={name} action={retire}>
          It leaves the fleet, and its alert resolves. Its history stays, and it comes back if it reports
          again.{hasProbe && ' Its probe pauses until then.'}
        </ConfirmButton>
      )}
    </div>
  );
}
