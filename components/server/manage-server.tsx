import { useRouter } from 'next/navigation';
import type { ReactNode } from 'react';
import type { ServerDetail } from '@/lib/views/server/describe-server';
import { request } from '../api';
import { ConfirmButton, DialogButton } from '../dialog';
import { useServerWords } from '../environments';
import { serverApi } from '../links';
import { ObjectiveDialog } from '../objectives/objective-dialog';
import { OwnerDialog } from '../owners/owner-dialog';
import { MergeDialog } from './merge-dialog';
import { SettingsDialog } from './settings-dialog';

export function ManageServer({
  name,
  environment,
  retired,
  tools,
  hasProbe,
}: ServerDetail & { hasProbe: boolean }): ReactNode {
  const router = useRouter();
  const of = { server: name, environment };
  const subject = useServerWords()(of);
  const retire = (): Promise<void> => request('POST', serverApi(of, '/retire')).then(() => router.push('/'));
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
        <MergeDialog of={of} />
      </DialogButton>
      {!retired && (
        <ConfirmButton verb="Retire" subject={subject} action={retire}>
          It leaves the fleet, and its alert resolves. Its history stays, and it comes back if it reports
          again.{hasProbe && ' Its probe pauses until then.'}
        </ConfirmButton>
      )}
    </div>
  );
}
