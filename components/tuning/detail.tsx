import { type ReactNode, useEffect, useState } from 'react';
import type { FleetAdvice } from '@/lib/advice/advise-fleet';
import type { ToolAdvice } from '@/lib/advice/advise-server';
import type { Pattern } from '@/lib/advice/remarks';
import { canFollow, GUARD_NAMES, snippetOf } from '@/lib/advice/snippet';
import { basisOf, headlineOf } from '@/lib/advice/words';
import { formatDuration, plural } from '@/lib/model/format';
import type { Caller } from '@/lib/store/callers/describe-callers';
import { SLOW_POLL_MS, useLive } from '../api';
import { Duration, NoData } from '../figures';
import { Snippet } from '../snippet';
import { DistributionChart } from './distribution';

const PATTERNS: Record<Pattern, string> = {
  call: 'A plain call suits it, as 99% of the calls that finish take 1 s or less.',
  progress: 'A call that sends progress suits it, as p99 of the calls that finish is 1 to 30 s.',
  job: 'A job suits it, as it can take over 30 s.',
};

type Row = [name: string, ...cells: ReactNode[]];

function CompactTable({ label, head, rows }: { label: string; head: string[]; rows: Row[] }): ReactNode {
  return (
    <table aria-label={label} className="w-full">
      <thead>
        <tr className="text-xs text-soft">
          {head.map((name) => (
            <th key={name} scope="col" className="pl-3 text-right font-medium first:pl-0 first:text-left">
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(([name, ...cells]) => (
          <tr key={name} className="border-t border-line">
            <th scope="row" className="py-1 text-left font-normal wrap-anywhere">
              {name}
            </th>
            {cells.map((cell, at) => (
              <td key={at} className="py-1 pl-3 text-right tabular-nums">
                {cell}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function callerRow({ client, configuredMs, defaultMs, observedMs, observedCalls }: Caller): Row {
  const byDefault = defaultMs ? `${formatDuration(defaultMs)} by default` : <NoData />;
  return [
    client ?? 'Unnamed callers',
    configuredMs ? formatDuration(configuredMs) : byDefault,
    observedMs ? `${formatDuration(observedMs)} in ${plural(observedCalls, 'call')}` : <NoData />,
  ];
}

function JobNumbers({ advice }: { advice: ToolAdvice }): ReactNode {
  const { inForce } = advice;
  const numbers = {
    Deadline: [advice.limitMs, advice.timeoutMs],
    ...(!advice.task && { 'Hold of one wait': [inForce?.holdMs, advice.holdMs] }),
    'Poll interval': [inForce?.pollIntervalMs, advice.pollIntervalMs],
  };
  const rows = Object.entries(numbers).map(([name, both]): Row => [
    name,
    ...both.map((ms, at) => <Duration key={at} ms={ms ?? null} />),
  ]);
  return (
    <CompactTable
      label="The job's numbers"
      head={[inForce?.waitTool ?? 'Setting', 'In force', 'Advice']}
      rows={rows}
    />
  );
}

function ApplyAdvice({ advice }: { advice: ToolAdvice }): ReactNode {
  const [auto, setAuto] = useState(advice.auto);
  const [chosen, setChosen] = useState<string>();
  const guard = advice.guards.find((one) => one === chosen) ?? advice.guards[0];
  const snippet = snippetOf(advice, auto, guard);
  return (
    snippet && (
      <div>
        <h3 className="text-xs font-medium text-soft">{snippet.place}</h3>
        <div className="flex flex-wrap items-center gap-x-4 text-xs">
          {advice.guards.length > 1 && (
            <div role="radiogroup" aria-label="Where to set it" className="flex flex-wrap gap-x-3">
              {advice.guards.map((one) => (
                <label key={one} className="flex items-center gap-1.5 py-1">
                  <input
                    type="radio"
                    name="guard"
                    checked={one === guard}
                    onChange={() => setChosen(one)}
                    className="accent-link"
                  />
                  {GUARD_NAMES[one]}
                </label>
              ))}
            </div>
          )}
          {canFollow(advice) && (
            <label className="flex items-center gap-1.5 py-1">
              <input
                type="checkbox"
                checked={auto}
                onChange={({ target }) => setAuto(target.checked)}
                className="accent-link"
              />
              Follow the advice at run time
            </label>
          )}
        </div>
        <Snippet>{snippet.code}</Snippet>
      </div>
    )
  );
}

interface DetailProps {
  initial: ToolAdvice;
  now: string;
  /** Is given each newer answer, so that figures beside the detail can agree with it. */
  onAdvice?: (advice: ToolAdvice) => void;
}

export function AdviceDetail({ initial, now: then, onAdvice }: DetailProps): ReactNode {
  const { server, environment, kind, name } = initial;
  const query = new URLSearchParams({ server, environment, [kind]: name });
  const { data } = useLive<Pick<FleetAdvice, 'advice' | 'now'>>(
    `/api/v1/advice?${query.toString()}`,
    { advice: [initial], now: then },
    SLOW_POLL_MS,
  );
  const advice = data.advice[0] ?? initial;
  useEffect(() => onAdvice?.(advice), [advice, onAdvice]);
  const { distribution, remarks, callers, firstProgress, pattern, waitReason } = advice;
  return (
    <div className="grid gap-x-8 gap-y-4 wrap-anywhere lg:grid-cols-2">
      <div className="flex min-w-0 flex-col gap-3">
        {distribution ? (
          <DistributionChart advice={advice} distribution={distribution} />
        ) : (
          <div aria-busy className="h-72 rounded-md bg-hover" />
        )}
        {callers.length > 0 && (
          <CompactTable
            label="Callers' deadlines"
            head={['Caller', 'Configured', 'Seen to leave at']}
            rows={callers.map(callerRow)}
          />
        )}
      </div>
      <div className="flex min-w-0 flex-col gap-3">
        <p>
          <strong className="font-semibold">{headlineOf(advice)}.</strong> {advice.reason} {waitReason}
        </p>
        {remarks.map(({ message }) => (
          <p key={message} className="rounded-md bg-warn-wash px-2.5 py-1.5 text-warn">
            {message}
          </p>
        ))}
        {kind === 'job' && <JobNumbers advice={advice} />}
        <p className="text-soft">
          {basisOf(advice, data.now)} {kind === 'tool' && pattern && PATTERNS[pattern]}{' '}
          {firstProgress &&
            `First progress comes after ${formatDuration(firstProgress.p50Ms)} (p99 ${formatDuration(firstProgress.p99Ms)}), in ${plural(firstProgress.calls, 'call')}.`}
        </p>
        <ApplyAdvice advice={advice} />
      </div>
    </div>
  );
}
