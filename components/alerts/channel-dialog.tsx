import { type ReactNode, useState } from 'react';
import { routesServer } from '@/lib/alerts/deliver/route';
import type { ChannelForm, ChannelView } from '@/lib/alerts/settings/channel';
import { NO_OWNER } from '@/lib/model/owners';
import { partsOf } from '@/lib/model/pattern';
import { saveTo } from '../api';
import { FormDialog } from '../dialog';
import { Field } from '../form';
import { PatternMatches } from './pattern-matches';
import { PATTERN_HINT } from './server-pattern';

const SEVERITY_OPTIONS = [
  ['', 'Both'],
  ['critical', 'Critical only'],
  ['warning', 'Warning only'],
] as const;

const ACKNOWLEDGEMENT_OPTIONS = [
  ['true', 'Send them'],
  ['false', 'Do not send them'],
] as const;

// The browser makes the signing key for the user to copy, since the API never returns a secret.
const randomKey = (): string => btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(24))));

type Props = { forms: ChannelForm[]; old?: ChannelView; onSaved?: () => void };

export function ChannelDialog({ forms, old, onSaved }: Props): ReactNode {
  const [type, setType] = useState(old?.type ?? forms[0]!.name);
  const [newKey] = useState(old ? undefined : randomKey);
  const { fields, repeats, acknowledgements } = forms.find(({ name }) => name === type)!;
  const kept = old?.type === type ? 'Unchanged' : undefined;
  const save = (values: object): Promise<unknown> =>
    saveTo('/api/v1/channels', old?.id, values).then(onSaved);
  const listField = (label: string, name: 'environments' | 'servers' | 'owners', hint: string): ReactNode => (
    <Field
      half={name !== 'owners'}
      label={label}
      name={name}
      defaultValue={old?.[name].join(', ')}
      hint={hint}
    />
  );
  return (
    <FormDialog title={old ? `Edit ${old.name}` : 'Add a channel'} submit="Save" onSubmit={save}>
      <Field half label="Name" name="name" required defaultValue={old?.name} />
      <Field
        half
        label="Kind"
        name="type"
        options={forms.map(({ name, label }) => [name, label] as const)}
        defaultValue={type}
        onChange={setType}
      />
      {fields.map(({ name, label, hint, inputMode, required, signingKeyPrefix }) => (
        <Field
          key={name}
          {...{ name, label, hint, inputMode }}
          required={required && !kept}
          placeholder={kept}
          defaultValue={signingKeyPrefix !== undefined && newKey ? signingKeyPrefix + newKey : undefined}
        />
      ))}
      {listField('Servers', 'servers', `${PATTERN_HINT}. Empty: all`)}
      {listField('Environments', 'environments', 'Empty: all but development, staging, test and the like')}
      {listField('Owners', 'owners', `Empty: all. ${NO_OWNER} takes the servers without one`)}
      <PatternMatches
        fields={{ server: 'servers', environment: 'environments' }}
        takes={({ servers = '', environments = '', owners = '' }, server) =>
          routesServer(
            { servers: partsOf(servers), environments: partsOf(environments), owners: partsOf(owners) },
            server,
          )
        }
      />
      <Field
        half
        label="Severities"
        name="severities"
        options={SEVERITY_OPTIONS}
        defaultValue={old?.severities.length === 1 ? old.severities[0] : ''}
      />
      {repeats && (
        <Field
          half
          label="Repeat after minutes"
          name="repeatMinutes"
          inputMode="numeric"
          defaultValue={old?.repeatMinutes}
          placeholder="30"
          hint="Until it is acknowledged"
        />
      )}
      {acknowledgements && (
        <Field
          key={type}
          label="Acknowledgements"
          name="acknowledgements"
          options={ACKNOWLEDGEMENT_OPTIONS}
          defaultValue={String(old?.type === type ? old.acknowledgements : acknowledgements === 'by default')}
          hint={
            acknowledgements === 'if asked'
              ? 'Only for a receiver that knows the type alert.acknowledged'
              : undefined
          }
        />
      )}
    </FormDialog>
  );
}
