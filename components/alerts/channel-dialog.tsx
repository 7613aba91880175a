import { type ReactNode, useState } from 'react';
import type { ChannelType } from '@/lib/alerts/rules';
import type { ChannelView } from '@/lib/alerts/settings/channel';
import { Choice, Field, FormDialog, request } from '../form';

export const CHANNEL_LABELS: Record<ChannelType, string> = {
  webhook: 'Webhook',
  slack: 'Slack',
  pagerduty: 'PagerDuty',
  alertmanager: 'Alertmanager',
};

const URL_HINTS: Record<ChannelType, string> = {
  webhook: 'It gets JSON, signed as Standard Webhooks.',
  slack: 'The address of an incoming webhook.',
  pagerduty: 'Only for another region or a proxy. A new address needs the key again.',
  alertmanager: 'Such as http://127.0.0.1:9093.',
};
const SEVERITY_OPTIONS = [
  ['', 'Both'],
  ['critical', 'Critical only'],
  ['warning', 'Warning only'],
] as const;

// Made here, since no secret ever comes back from the API.
const newSecret = (): string =>
  `whsec_${btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(24))))}`;

export function ChannelDialog({ old, onClose }: { old?: ChannelView; onClose: () => void }): ReactNode {
  const [type, setType] = useState(old?.type ?? 'webhook');
  const [secret] = useState(old ? undefined : newSecret);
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
        options={Object.entries(CHANNEL_LABELS)}
        initial={type}
        onChange={(value) => setType(value as ChannelType)}
      />
      {type === 'pagerduty' && (
        <Field
          label="Routing key"
          name="routingKey"
          required={!kept}
          placeholder={kept}
          hint="The integration key of an Events API v2 integration."
        />
      )}
      <Field
        label="URL"
        name="url"
        inputMode="url"
        required={!kept && type !== 'pagerduty'}
        placeholder={kept}
        hint={URL_HINTS[type]}
      />
      {type === 'webhook' && (
        <Field
          label="Signing secret"
          name="secret"
          defaultValue={secret}
          placeholder={kept}
          hint="Copy it to the receiver now. It is never shown again, and nor is the URL."
        />
      )}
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
      {type !== 'alertmanager' && (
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
