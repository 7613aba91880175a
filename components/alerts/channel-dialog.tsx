import { type ReactNode, useState } from 'react';
import type { ChannelForm, ChannelView } from '@/lib/alerts/settings/channel';
import { Choice, Field, FormDialog, request } from '../form';

const SEVERITY_OPTIONS = [
  ['', 'Both'],
  ['critical', 'Critical only'],
  ['warning', 'Warning only'],
] as const;

// The browser makes a signing key, since no secret ever comes back from the API.
const randomKey = (): string => btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(24))));

interface Props {
  forms: ChannelForm[];
  old?: ChannelView;
  onClose: () => void;
}

export function ChannelDialog({ forms, old, onClose }: Props): ReactNode {
  const [type, setType] = useState(old?.type ?? forms[0]!.name);
  const [newKey] = useState(old ? undefined : randomKey);
  const { fields, repeats } = forms.find(({ name }) => name === type)!;
  const kept = old?.type === type ? 'Unchanged' : undefined;
  const save = (values: object): Promise<unknown> =>
    old ? request('PUT', `/api/v1/channels/${old.id}`, values) : request('POST', '/api/v1/channels', values);
  return (
    <FormDialog
      title={old ? `Edit ${old.name}` : 'Add a channel'}
      submit="Save"
      onSubmit={save}
      onClose={onClose}
    >
      <Field half label="Name" name="name" required defaultValue={old?.name} />
      <Choice
        half
        label="Kind"
        name="type"
        options={forms.map(({ name, label }) => [name, label] as const)}
        initial={type}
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
      <Field
        half
        label="Environments"
        name="environments"
        defaultValue={old?.environments.join(', ')}
        hint="Empty: all but development, staging, test and the like"
      />
      <Field
        half
        label="Servers"
        name="servers"
        defaultValue={old?.servers.join(', ')}
        hint="Such as billing, crm-*. Empty: all"
      />
      <Choice
        half
        label="Severities"
        name="severities"
        options={SEVERITY_OPTIONS}
        initial={old?.severities.length === 1 ? old.severities[0] : ''}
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
    </FormDialog>
  );
}
