import { useRouter } from 'next/navigation';
import { type ReactNode, useId, useState } from 'react';
import { cleanEnvironment } from '@/lib/model/names';
import { useServerNames } from '../alerts/pattern-matches';
import { request } from '../api';
import { FormDialog } from '../dialog';
import { useServerWords } from '../environments';
import { Field } from '../form';
import { serverApi, serverHref, type ServerRef } from '../links';

function Suggestions({ id, names }: { id: string; names: string[] }): ReactNode {
  return (
    <datalist id={id}>
      {Array.from(new Set(names), (name) => (
        <option key={name}>{name}</option>
      ))}
    </datalist>
  );
}

export function MergeDialog({ of }: { of: ServerRef }): ReactNode {
  const router = useRouter();
  const wordsFor = useServerWords();
  const id = useId();
  const [typed, setTyped] = useState(of.environment);
  const environment = cleanEnvironment(typed.trim() || of.environment) ?? of.environment;
  const others = (useServerNames() ?? []).filter(
    (other) => other.name !== of.server || other.environment !== of.environment,
  );
  // Two names of one server mostly have a word in common.
  const words = of.server.toLowerCase().match(/\p{L}{3,}/gu) ?? [];
  const likeness = (name: string): number => words.filter((word) => name.toLowerCase().includes(word)).length;
  const names = others
    .flatMap((other) => (other.environment === environment ? other.name : []))
    .toSorted((a, b) => likeness(b) - likeness(a));
  const merge = async (values: Record<string, string>): Promise<void> => {
    await request('POST', serverApi(of, '/merge'), values);
    router.replace(serverHref({ server: values.into?.trim() ?? '', environment }));
  };
  return (
    <FormDialog title={`Make ${wordsFor(of)} an alias`} submit="Merge" onSubmit={merge}>
      <p className="col-span-full">
        For two names of one server. Its history moves to the other for good, and so does whatever arrives
        under this name. If only the other is retired, it comes back.
      </p>
      <Field
        half
        label="Of the server"
        name="into"
        required
        list={`${id}-names`}
        hint={names.length > 0 ? `Such as ${names.slice(0, 3).join(', ')}` : undefined}
      />
      <Field
        half
        label="In the environment"
        name="environment"
        list={`${id}-environments`}
        defaultValue={of.environment}
        onInput={({ currentTarget }: { currentTarget: { value: string } }) => setTyped(currentTarget.value)}
      />
      <Suggestions id={`${id}-names`} names={names} />
      <Suggestions id={`${id}-environments`} names={others.map((other) => other.environment)} />
    </FormDialog>
  );
}
