import { OUTCOMES, type Outcome } from '../../protocol/conventions';
import type { Call } from './call';
import { add, binOf, type Bins, compact, decode, Encoded, type Histogram, joined, merge } from './histogram';
import { BLIND_TO, type NotVisible } from './visibility';

/** The series that stands for all of a server's tools. */
export const ALL_TOOLS = 0;

/** The sums that count the calls which could not have shown each kind of failure. */
const BLIND_SUMS = ['blind', 'blindToolErrors', 'blindRpcErrors'] as const;
export const SUMS = [
  ...OUTCOMES,
  'inferred',
  ...BLIND_SUMS,
  'overruns',
  'overrunMs',
  'latencySumMs',
] as const;
export const LATENCIES = ['finished', 'timedOut', 'cutOff'] as const;
/** Only advice reads the last three: when cut-off calls finished, when they were cut off, and when progress began. */
export const HISTOGRAMS = [...LATENCIES, 'ranOn', 'ranOnFrom', 'firstProgress'] as const;

export type SumName = (typeof SUMS)[number];
type Latency = (typeof LATENCIES)[number];
export type HistogramName = (typeof HISTOGRAMS)[number];

/** What a set of calls adds up to. */
export type Tally = Record<SumName, number> & Record<HistogramName, Histogram>;

// Fast failures are in no histogram: they would flatter the latency.
export const HISTOGRAM_OF: Partial<Record<Outcome, HistogramName>> = {
  ok: 'finished',
  timeout: 'timedOut',
  client_timeout: 'timedOut',
  cancelled: 'cutOff',
  disconnected: 'cutOff',
  lost: 'cutOff',
};

/** The keys are spelt out, since a literal is many times faster to make than a copy. */
export function emptyTally(): Tally {
  return {
    ok: 0,
    error: 0,
    caller_error: 0,
    timeout: 0,
    client_timeout: 0,
    cancelled: 0,
    disconnected: 0,
    rejected: 0,
    lost: 0,
    inferred: 0,
    blind: 0,
    blindToolErrors: 0,
    blindRpcErrors: 0,
    overruns: 0,
    overrunMs: 0,
    latencySumMs: 0,
    finished: new Map(),
    timedOut: new Map(),
    cutOff: new Map(),
    ranOn: new Map(),
    ranOnFrom: new Map(),
    firstProgress: new Map(),
  };
}

export const notVisibleIn = (tally: TallyPart): NotVisible => ({
  timeouts: tally.blind,
  toolErrors: tally.blindToolErrors,
  rpcErrors: tally.blindRpcErrors,
});

export const isLatency = (outcome: Outcome): boolean => (HISTOGRAM_OF[outcome] ?? 'cutOff') !== 'cutOff';

type Counted = Pick<Call, 'outcome' | 'inferred' | 'blindSpots' | 'overrunMs' | 'durationMs'>;

/** `sign` is how many such calls to add. A negative one takes them back out. */
export function addCall(tally: Tally, call: Counted, sign: number, withLatency: boolean): void {
  tally[call.outcome] += sign;
  if (call.inferred) tally.inferred += sign;
  if (call.blindSpots) {
    if (call.blindSpots & BLIND_TO.timeouts) tally.blind += sign;
    if (call.blindSpots & BLIND_TO.toolErrors) tally.blindToolErrors += sign;
    if (call.blindSpots & BLIND_TO.rpcErrors) tally.blindRpcErrors += sign;
  }
  if (call.overrunMs > 0) tally.overruns += sign;
  tally.overrunMs += sign * call.overrunMs;

  const histogram = withLatency ? HISTOGRAM_OF[call.outcome] : undefined;
  if (histogram) add(tally[histogram], binOf(call.durationMs), sign);
  if (histogram && histogram !== 'cutOff') tally.latencySumMs += sign * call.durationMs;
}

export function addForAdvice(
  tally: Tally,
  { finishedMs, firstProgressMs, durationMs }: Call,
  sign: 1 | -1,
): void {
  if (firstProgressMs !== undefined) add(tally.firstProgress, binOf(firstProgressMs), sign);
  if (finishedMs === undefined) return;
  add(tally.ranOn, binOf(finishedMs), sign);
  add(tally.ranOnFrom, binOf(durationMs), sign);
}

/** Adds to `target`, and returns it. */
export function addTally(target: Tally, source: Tally): Tally {
  for (const key of SUMS) target[key] += source[key];
  for (const key of HISTOGRAMS) merge(target[key], source[key]);
  return target;
}

/** A tally's sums and latencies, whose histograms may still be encoded. */
export type TallyPart = Record<SumName, number> & Record<Latency, Bins>;

function addParts<Sum extends Bins>(
  parts: readonly TallyPart[],
  addBins: (all: Bins[]) => Sum,
): Omit<Tally, Latency> & Record<Latency, Sum> {
  const tally = emptyTally();
  for (const part of parts) for (const key of SUMS) tally[key] += part[key];
  const sumOf = (key: Latency): Sum => addBins(parts.map((part) => part[key]));
  return Object.assign(tally, {
    finished: sumOf('finished'),
    timedOut: sumOf('timedOut'),
    cutOff: sumOf('cutOff'),
  });
}

export const sumOfParts = (parts: readonly TallyPart[]): Tally => addParts(parts, (all) => decode(...all));

/** The sum in its smallest form, to be kept and added up later. */
export const compacted = (parts: readonly TallyPart[]): TallyPart =>
  addParts(parts, (all) => new Encoded(compact(...all)));

/** The sum in the form that is quickest to make, for figures that are worked out once. */
export const joinedParts = (parts: readonly TallyPart[]): TallyPart => addParts(parts, joined);
