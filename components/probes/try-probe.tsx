import { type ReactNode, useEffect, useRef, useState } from 'react';
import type { ProbeTest } from '@/lib/api/operations/probes';
import { formatDuration, plural } from '@/lib/model/format';
import { ActionButton } from '../form';

const describe = ({ failure, ms, tools }: ProbeTest): string =>
  failure
    ? `The probe failed: ${failure.reason}.`
    : `The probe passed in ${formatDuration(ms)}, and found ${plural(tools ?? 0, 'tool')}.`;

/** Tries the values of the form around it. An edit clears the result, which was about other values. */
export function TryProbe({ test }: { test: (form: HTMLFormElement) => Promise<ProbeTest> }): ReactNode {
  const output = useRef<HTMLOutputElement>(null);
  const [edits, setEdits] = useState(0);
  const [tried, setTried] = useState<{ edits: number; result?: ProbeTest }>();
  useEffect(() => {
    const form = output.current?.form;
    const count = (): void => setEdits((before) => before + 1);
    form?.addEventListener('input', count);
    return () => form?.removeEventListener('input', count);
  }, []);
  const run = async (): Promise<void> => {
    const form = output.current?.form;
    if (!form?.reportValidity()) return;
    setTried(undefined);
    setTried({ edits, result: await test(form) });
  };
  const result = tried?.edits === edits ? tried.result : undefined;
  return (
    <div className="col-span-full flex flex-wrap items-center gap-2">
      <ActionButton key={edits} action={run}>
        Try it
      </ActionButton>
      <output
        ref={output}
        className={`min-w-0 flex-1 text-xs font-medium wrap-anywhere ${result?.passed ? 'text-good' : 'text-bad'}`}
      >
        {result && describe(result)}
      </output>
    </div>
  );
}
