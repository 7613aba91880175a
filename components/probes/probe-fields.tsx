import { type ReactNode, useState } from 'react';
import { formatAmount } from '@/lib/alerts/detect/form-field';
import type { Probe } from '@/lib/views/server/describe-probe';
import { Field } from '../form';

/** By the name that the API's errors use. */
const PROBE_LABELS = {
  'probe.url': 'URL',
  'probe.every': 'Every',
  'probe.timeout': 'Time limit',
  'probe.headers': 'Headers',
  'probe.tool': 'Tool to call',
  'probe.arguments': 'Arguments',
};

export const probeOf = (values: Record<string, string>): object =>
  Object.fromEntries(Object.keys(PROBE_LABELS).map((name) => [name.slice('probe.'.length), values[name]]));

const named = (name: keyof typeof PROBE_LABELS): { name: string; label: string } => ({
  name,
  label: PROBE_LABELS[name],
});

type InputEvent = { currentTarget: { value: string } };

const KEPT = 'Unchanged. Type {} for none';

export function ProbeFields({ old }: { old: Probe | null }): ReactNode {
  const [hasNewUrl, setHasNewUrl] = useState(false);
  const [tool, setTool] = useState(old?.tool ?? '');
  const kept = hasNewUrl ? null : old;
  const dropsSecrets = hasNewUrl && (old?.hasHeaders || old?.hasArguments);
  return (
    <>
      <Field
        {...named('probe.url')}
        inputMode="url"
        required={!old}
        placeholder={old ? 'Unchanged' : 'https://billing.internal/mcp'}
        onInput={({ currentTarget }: InputEvent) => setHasNewUrl(currentTarget.value.trim() !== '')}
        hint={
          dropsSecrets
            ? 'The old headers and arguments are not sent to a new URL. Give them again.'
            : 'The URL, the headers and the arguments are never shown again.'
        }
      />
      <Field
        half
        {...named('probe.every')}
        placeholder="30 s"
        defaultValue={old ? formatAmount(old.everyMs, 'duration') : undefined}
      />
      <Field
        half
        {...named('probe.timeout')}
        placeholder="20 s"
        defaultValue={old ? formatAmount(old.timeoutMs, 'duration') : undefined}
      />
      <Field
        {...named('probe.headers')}
        rows={2}
        placeholder={kept?.hasHeaders ? KEPT : 'Authorization: Bearer …'}
        hint="Optional. One on each line."
      />
      <Field
        {...named('probe.tool')}
        defaultValue={tool}
        onInput={({ currentTarget }: InputEvent) => setTool(currentTarget.value.trim())}
        hint="Optional. Every probe really calls it, so choose one that changes nothing."
      />
      {tool && (
        <Field
          {...named('probe.arguments')}
          rows={2}
          placeholder={kept?.hasArguments && tool === kept.tool ? KEPT : '{"query": "ping"}'}
          hint="Optional. As JSON."
        />
      )}
    </>
  );
}
