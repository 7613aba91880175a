/** For each kind of figure, the parameters with which the list of calls gives exactly the calls that it counted. */
import type { Bar } from './figures';
import type { Frame } from './frame';
import { binOf, lowestIn } from './histogram';
import { iso } from './time';

export type Filter = Record<string, string | undefined>;

/** Latency figures cover only calls with these outcomes. */
export const TIMED_OUTCOMES = 'ok,timeouts';
export const WAITED_OUTCOMES = 'ok,timeouts,cancelled,disconnected,lost';

/** A server's latency leaves out the tools that wait for jobs. With `tool`, this has no effect. */
export const WITHOUT_WAITS = { waits: 'no' };

const edgeOf = (ms: number): string => String(lowestIn(binOf(ms)));

export const timedCalls = (): Filter => ({ outcome: TIMED_OUTCOMES, ...WITHOUT_WAITS });

/** The calls that set a percentile, and all slower ones. */
export const callsFromPercentile = (ms: number): Filter => ({ outcome: TIMED_OUTCOMES, minMs: edgeOf(ms) });

export const callsInBar = ({ fromMs, toMs }: Pick<Bar, 'fromMs' | 'toMs'>): Filter => ({
  outcome: TIMED_OUTCOMES,
  minMs: edgeOf(fromMs),
  maxMs: edgeOf(toMs),
});

/** `slowFromMs` is null where nothing is usual yet, and so no success is slow. */
export const callsThatLostWaiting = ({ slowFromMs }: { slowFromMs: number | null }): Filter =>
  slowFromMs === null
    ? { outcome: WAITED_OUTCOMES.replace('ok,', ''), ...WITHOUT_WAITS }
    : { outcome: WAITED_OUTCOMES, okMinMs: String(slowFromMs), ...WITHOUT_WAITS };

export const slowSuccesses = (slowFromMs: number): Filter => ({ outcome: 'ok', minMs: String(slowFromMs) });

/** Steps begin at round times, so the first and the last can reach past the range that was counted. */
export const timeOfSteps = (frame: Omit<Frame, 'now'>, from: number, to: number): Filter => ({
  range: undefined,
  from: iso(Math.max(from, Date.parse(frame.from))),
  to: iso(Math.min(to, Date.parse(frame.to))),
});
