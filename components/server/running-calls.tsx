import type { ReactNode } from 'react';
import { formatAge, formatDuration, plural } from '@/lib/model/format';
import type { Running, RunningCall } from '@/lib/store/live/running';
import { Badge, StatusBadge } from '../badges';
import { OUTCOME_STYLES } from '../outcomes';
import { describeRunning, ProgressBar } from '../progress';
import { Section } from '../section';

const MAX_ROWS = 100;
const QUIET_MS = 5_000;

function Row({ call }: { call: RunningCall }): ReactNode {
  const { tool, elapsedMs, limitMs, stuck, cutOff, client, instance, waitingForCaller } = call;
  const since =
    !waitingForCaller && call.progress !== null && call.quietMs > QUIET_MS
      ? ` · ${formatAge(call.quietMs)} ago`
      : '';
  return (
    <li className="list-row py-2">
      <div className="flex items-center gap-2">
        <span className="truncate font-medium">{tool}</span>
        {stuck && <StatusBadge kind="stuck" />}
        {cutOff && <Badge tone="warn">Runs on after {OUTCOME_STYLES[cutOff].label.toLowerCase()}</Badge>}
        <span className="ml-auto whitespace-nowrap tabular-nums">
          {formatAge(elapsedMs)}
          {limitMs !== null && !cutOff && <span className="text-soft"> of {formatDuration(limitMs)}</span>}
        </span>
      </div>
      {!cutOff && (
        <ProgressBar {...call} name={tool} tone={stuck ? 'stuck' : waitingForCaller ? 'still' : 'moving'} />
      )}
      <div className="flex justify-between gap-3 text-xs text-soft">
        <span className="truncate">
          {cutOff ? 'Nobody waits for this work' : describeRunning(call) + since}
        </span>
        <span className="max-w-1/2 shrink-0 truncate" title={`on ${instance}`}>
          {client}
        </span>
      </div>
    </li>
  );
}

/** `isPart`: there may be more calls, and their number is not known. */
type Props = { running: Running; reports: boolean; isPart?: boolean };

export function RunningCalls({ running, reports, isPart }: Props): ReactNode {
  const all = [...running.calls, ...running.overruns];
  const count = all.length + running.unlisted;
  const more =
    count > Math.min(all.length, MAX_ROWS) ? `; the longest ${Math.min(all.length, MAX_ROWS)} are shown` : '';
  const emptyText = reports
    ? 'No call has been running for over 1 s.'
    : 'No instance is reporting. Running calls come from the shim’s heartbeats.';
  return (
    <Section
      title="Running now"
      aside={all.length > 0 && `${isPart ? 'At least ' : ''}${plural(count, 'call')} over 1 s${more}`}
      empty={all.length === 0 && emptyText}
    >
      <ul className="max-h-80 overflow-y-auto lg:max-h-52">
        {all.slice(0, MAX_ROWS).map((call) => (
          <Row key={call.id} call={call} />
        ))}
      </ul>
    </Section>
  );
}
