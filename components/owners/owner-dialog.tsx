import { type ReactNode, useId } from 'react';
import type { ServerSettingsView } from '@/lib/api/operations/probes';
import { useServerNames } from '../alerts/pattern-matches';
import { request, SLOW_POLL_MS, useLive } from '../api';
import { FormDialog } from '../dialog';
import { Field } from '../form';
import { serverApi, type ServerRef } from '../links';

const LABELS = { owner: 'Owner', runbook: 'Runbook' };

export function OwnerDialog({ of }: { of: ServerRef }): ReactNode {
  const api = serverApi(of, '/settings');
  const settings = useLive<ServerSettingsView | null>(api, null, SLOW_POLL_MS).data;
  const owners = new Set(useServerNames()?.flatMap(({ owner }) => owner ?? []));
  const list = useId();
  if (!settings) return null;
  // A value from the file is only a placeholder, so that saving the form does not copy it.
  const propsOf = (name: keyof typeof LABELS, hint: string): Parameters<typeof Field>[0] => {
    const [value, isFromFile] = [settings[name] ?? undefined, settings.sources[name] === 'file'];
    return isFromFile
      ? {
          name,
          label: LABELS[name],
          placeholder: value,
          hint: 'Leave it empty to keep that of the configuration file.',
        }
      : { name, label: LABELS[name], defaultValue: value, hint };
  };
  return (
    <FormDialog
      title={`Who looks after ${of.server} in ${of.environment}`}
      submit="Save"
      onSubmit={(values) => request('PUT', api, values)}
    >
      <Field {...propsOf('owner', 'A team or a rota. Channels can be routed by it.')} {...{ list }} />
      <Field {...propsOf('runbook', 'An http or https link, which every message carries.')} inputMode="url" />
      <datalist id={list}>
        {Array.from(owners, (owner) => (
          <option key={owner}>{owner}</option>
        ))}
      </datalist>
    </FormDialog>
  );
}
