import { type ReactNode, useDeferredValue, useState } from 'react';
import { isolate } from '@/lib/model/direction';
import { OTHER } from '@/lib/model/names';
import type { OverrideChange } from '@/lib/model/override-words';
import type { Preview } from '@/lib/views/overrides/preview';
import { request, SLOW_POLL_MS, useLive } from '../api';
import { FormDialog } from '../dialog';
import { useServerWords } from '../environments';
import { Field } from '../form';
import { serverApi, type ServerRef } from '../links';
import { HowToTurnOn } from './how-to-turn-on';

const CHANGES = [
  ['timeout', 'Set the timeout'],
  ['open', 'Open the circuit'],
  ['closed', 'Close the circuit'],
] as const;
const HINTS: Record<string, string> = {
  timeout: 'Calls that start from now on get this deadline.',
  open: 'Calls fail at once, and tell the agent to do without the tool.',
  closed: 'Calls run again at once, and the breaker stays out of it until the override ends.',
};
const LENGTHS = [
  ['1', '1 minute'],
  ['5', '5 minutes'],
  ['15', '15 minutes'],
  ['60', '1 hour'],
  ['240', '4 hours'],
  ['1440', '1 day'],
] as const;

function Effect({ url }: { url: string }): ReactNode {
  const { data, failure, loading } = useLive<Preview | undefined>(url, undefined, SLOW_POLL_MS);
  if (failure) return <p className="text-bad">No preview: {failure}.</p>;
  if (!data) return <p className="text-soft">Working it out…</p>;
  return (
    <div aria-busy={loading} className="flex flex-col gap-1.5 dim-while-busy">
      <p>{data.summary}.</p>
      {data.warnings.map((warning) => (
        <p key={warning} className="text-warn">
          {warning}.
        </p>
      ))}
      {data.control.instances + data.control.callers === 0 && (
        <p className="text-soft">
          <HowToTurnOn />
        </p>
      )}
    </div>
  );
}

interface Props {
  of: ServerRef;
  /** The tools to choose among, beside the whole server. */
  tools: readonly string[];
  /** What the form starts with. The preview looks at the calls since `from`, or else at the last 15 minutes. */
  draft: OverrideChange & { why?: string; from?: string };
}

export function OverrideDialog({ of, tools, draft: given }: Props): ReactNode {
  // A proposal goes on changing with the calls, which must not change a form that is being filled in.
  const [draft] = useState(given);
  const [tool, setTool] = useState(draft.tool ?? '');
  const [change, setChange] = useState<string>(draft.circuit ?? 'timeout');
  const [typed, setTyped] = useState(String(draft.timeoutMs ?? ''));
  const [reason, setReason] = useState<string>();
  const timeoutMs = typed.replace(/[\s,_]|ms\s*$/gi, '');
  const settings = change === 'timeout' ? { tool, timeoutMs } : { tool, circuit: change };
  const range = draft.from ? { from: draft.from } : { range: '15m' };
  const isComplete = change !== 'timeout' || /^[1-9]\d{0,7}$/.test(timeoutMs);
  const url = useDeferredValue(isComplete && serverApi(of, '/overrides/preview', { ...settings, ...range }));
  // A proposal's evidence is no reason for another change.
  const why = tool === (draft.tool ?? '') && change === (draft.circuit ?? 'timeout') ? draft.why : undefined;
  const names = [...new Set([...(draft.tool ? [draft.tool] : []), ...tools])].filter(
    (name) => name !== OTHER,
  );
  return (
    <FormDialog
      title={`Override ${isolate(useServerWords()(of))}`}
      submit="Apply"
      onSubmit={(values) => request('POST', serverApi(of, '/overrides'), { ...values, ...settings })}
    >
      <Field
        label="Tool"
        name="tool"
        value={tool}
        onChange={setTool}
        options={[['', 'All tools'], ...names.map((name) => [name, name] as const)]}
      />
      <Field half label="Change" value={change} onChange={setChange} options={CHANGES} />
      <Field half label="For" name="minutes" options={LENGTHS} defaultValue="15" />
      {change === 'timeout' && (
        <Field
          label="Timeout in ms"
          name="timeoutMs"
          required
          inputMode="numeric"
          value={typed}
          onChange={({ target }: { target: { value: string } }) => setTyped(target.value)}
        />
      )}
      <section
        aria-label="Preview"
        aria-live="polite"
        className="col-span-full flex min-h-28 flex-col gap-1.5 rounded-md border border-line bg-page p-3 wrap-anywhere"
      >
        <p className="text-xs text-soft">{HINTS[change]}</p>
        {url ? (
          <Effect url={url} />
        ) : (
          <p className="text-soft">Type a timeout to see what it would have done.</p>
        )}
      </section>
      <Field
        label="Reason"
        name="reason"
        required
        maxLength={300}
        value={reason ?? why ?? ''}
        onChange={({ target }: { target: { value: string } }) => setReason(target.value)}
        hint="It shows on every page and in the audit record. Agents are not told it."
      />
    </FormDialog>
  );
}
