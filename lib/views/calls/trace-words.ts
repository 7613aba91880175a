import { formatCount, formatDuration, formatRate } from '../../model/format';
import { LIMITS } from '../../model/limits';
import type { CallSummary } from './list-calls';

/** When the call would have begun, had it not paused. */
const startOf = ({ endedAt, durationMs }: CallSummary): number => Date.parse(endedAt) - durationMs;

/** How long at least one of the calls was running. */
function busyMs(calls: readonly CallSummary[]): number {
  let total = 0;
  let until = -Infinity;
  for (const call of calls.toSorted((a, b) => startOf(a) - startOf(b))) {
    const end = Date.parse(call.endedAt);
    total += Math.max(0, end - Math.max(until, startOf(call)));
    until = Math.max(until, end);
  }
  return total;
}

/** Says which server took the most of a trace's time. Time between calls, such as a model's, is no server's. */
export function costInWords(trace: readonly CallSummary[], traceCalls = trace.length): string {
  const all = busyMs(trace);
  const whole = `${traceCalls < LIMITS.callsCounted ? '' : 'at least '}${formatCount(traceCalls)}`;
  const these =
    traceCalls > trace.length ? `The nearest ${trace.length} of its ${whole}` : `These ${trace.length}`;
  const waited = `${these} calls kept their caller waiting for ${formatDuration(all)}`;
  const shares = [...new Set(trace.map(({ server }) => server))]
    .map((name) => ({ name, ms: busyMs(trace.filter(({ server }) => server === name)) }))
    .toSorted((a, b) => b.ms - a.ms);
  const [{ name, ms }] = shares as [(typeof shares)[number]];
  return shares.length < 2 || all === 0
    ? `${waited}.`
    : `${waited}, and ${formatRate(ms / all)} of that was on ${name}.`;
}
