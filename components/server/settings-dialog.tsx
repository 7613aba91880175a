import { useRouter } from 'next/navigation';
import type { ReactNode } from 'react';
import type { Probe } from '@/lib/views/server/describe-probe';
import { request } from '../api';
import { DialogButton, FormDialog } from '../dialog';
import { useEnvironment, useServerWords } from '../environments';
import { Field, valuesOf } from '../form';
import { serverApi, serverHref, type ServerRef } from '../links';
import { ProbeFields, probeOf } from '../probes/probe-fields';
import { TryProbe } from '../probes/try-probe';

type Values = Record<string, string>;

/** The form of a server's settings. Without `of`, it asks which server, and so can add one. */
export function SettingsDialog({ of, probe = null }: { of?: ServerRef; probe?: Probe | null }): ReactNode {
  const router = useRouter();
  const wordsFor = useServerWords();
  const environment = useEnvironment();
  const send = <Answer,>(method: string, path: string, values: Values): Promise<Answer> => {
    const server = of ?? { server: values.name?.trim() ?? '', environment: values.environment?.trim() ?? '' };
    return request<Answer>(method, serverApi(server, path), { probe: probeOf(values) });
  };
  const save = async (values: Values): Promise<void> => {
    const saved = await send<ServerRef>('PUT', '/settings', values);
    if (!of) router.push(serverHref(saved));
  };
  return (
    <FormDialog title={`Probe ${of ? wordsFor(of) : 'a server'}`} submit="Save" onSubmit={save}>
      <p className="col-span-full text-soft">
        Tailwatch connects on a schedule and lists the tools. It pages when several probes fail in a row.
      </p>
      {!of && (
        <>
          <Field
            half
            label="Server"
            name="name"
            required
            pattern=".*\S.*"
            hint="The name that it reports under"
          />
          <Field
            half
            label="Environment"
            name="environment"
            defaultValue={environment}
            placeholder="default"
          />
        </>
      )}
      <ProbeFields old={probe} />
      <TryProbe test={(form) => send('POST', '/probes/test', valuesOf(form))} />
    </FormDialog>
  );
}

export function ProbeAServer({ className = 'button' }: { className?: string }): ReactNode {
  return (
    <DialogButton label="Probe a server…" className={className}>
      <SettingsDialog />
    </DialogButton>
  );
}
