import type { ReactNode } from 'react';
import { formatAge, formatCount, formatDuration, plural } from '@/lib/format';
import type { Running, RunningCall } from '@/lib/live/running';
import { OUTCOME_STYLES } from '../outcomes';
import { Nothing, Section } from '../section';
import { Badge, StatusBadge } from '../status';

const MOST_ROWS = 100;
const QUIET_MS = 5_000;

function ProgressBar({ tool, progress, total, stuck }: RunningCall): ReactNode {
  const done =
    progress !== null && total !== null && total > 0 ? Math.min(1, Math.max(0, progress / total)) : undefined;
  const color = stuck ? 'bg-timeout' : 'bg-link';
  return (
    <div
      // oxlint-disable-next-line jsx-a11y/prefer-tag-over-role -- a native bar cannot animate its value
      role="progressbar"
      aria-label={`Progress of ${tool}`}
      aria-valuenow={done === undefined ? undefined : Math.round(done * 100)}
      className="my-1 h-1.5 overflow-hidden rounded-full bg-line"
    >
      {done === undefined ? (
        <div
          className={`h-full bg-[repeating-linear-gradient(120deg,currentColor_0_4px,transparent_4px_9px)] opacity-40 ${stuck ? 'text-timeout' : 'text-soft motion-safe:animate-pulse'}`}
        />
      ) : (
        <div
          className={`h-full rounded-full motion-safe:transition-[width] motion-safe:duration-500 ${color}`}
          style={{ width: `${done * 100}%` }}
        />
      )}
    </div>
  );
}

function describeProgress({ progress, total, message, quietMs }: RunningCall): string {
  if (progress === null) return 'No progress reported';
  const count = total === null ? formatCount(progress) : `${formatCount(progress)}/${formatCount(total)}`;
  return [count, message, quietMs > QUIET_MS && `${formatAge(quietMs)} ago`].filter(Boolean).join(' · ');
}

function Row({ call }: { call: RunningCall }): ReactNode {
  const { tool, elapsedMs, limitMs, stuck, cutOff, client, instance } = call;
  return (
    <li className="border-t border-line px-3 py-2 first:border-t-0">
      <div className="flex items-center gap-2">
        <span className="truncate font-medium">{tool}</span>
        {stuck && <StatusBadge kind="stuck" />}
        {cutOff && <Badge tone="warn">Runs on after {OUTCOME_STYLES[cutOff].label.toLowerCase()}</Badge>}
        <span className="ml-auto whitespace-nowrap tabular-nums">
          {formatAge(elapsedMs)}
          {limitMs !== null && !cutOff && <span className="text-soft"> of {formatDuration(limitMs)}</span>}
        </span>
      </div>
      {!cutOff && <ProgressBar {...call} />}
      <div className="flex justify-between gap-3 text-xs text-soft">
        <span className="truncate">{cutOff ? 'Nobody waits for this work' : describeProgress(call)}</span>
        <span className="max-w-1/2 shrink-0 truncate" title={`on ${instance}`}>
          {client}
        </span>
      </div>
    </li>
  );
}

export function RunningCalls({ running, reports }: { running: Running; reports: boolean }): ReactNode {
  const all = [...running.calls, ...running.overruns];
  const more = all.length > MOST_ROWS ? `; the longest ${MOST_ROWS} are shown` : '';
  return (
    <Section title="Running now" aside={all.length > 0 && `${plural(all.length, 'call')} over 1 s${more}`}>
      {all.length === 0 ? (
        <Nothing>
          {reports
            ? 'No call has been running for over 1 s.'
            : 'No instance is reporting. Running calls come from the shim’s heartbeats.'}
        </Nothing>
      ) : (
        <ul className="max-h-80 overflow-y-auto lg:max-h-52">
          {all.slice(0, MOST_ROWS).map((call) => (
            <Row key={call.id} call={call} />
          ))}
        </ul>
      )}
    </Section>
  );
}
