import { formatCount, formatDuration, formatRate, plural } from '../format';
import { entries, merge, size } from '../rollups/histogram';
import type { Tally } from '../rollups/tally';
import { SECOND } from '../time';
import { countWhere, isAtLimit, longestCutoff, observedLimit } from './limits';
import { kaplanMeier, p99Of, p99UpperBound } from './survival';

export const MIN_SAMPLES = 30;
/** The fewest whose longest exceeds p99 with 95% confidence. */
export const ENOUGH_SAMPLES = 299;
const HEADROOM = 1.25;
const FLOOR_MS = SECOND;
const MIN_CUT_OFF = 5;

export type Verdict = 'insufficient_data' | 'provisional' | 'set' | 'raise' | 'lower' | 'keep' | 'hangs';
export type Durations = Pick<Tally, 'finished' | 'timedOut' | 'cutOff'>;

interface Recommendation {
  verdict: Verdict;
  timeoutMs: number | null;
  /** Why, in a sentence. */
  reason: string;
}

export interface Advice extends Recommendation {
  samples: number;
  /** `null` while it is unknown, as when it lies past the limit. */
  p99Ms: number | null;
  limitMs: number | null;
  limitSource: 'declared' | 'observed' | null;
}

export const samplesIn = ({ finished, timedOut, cutOff }: Durations): number =>
  size(finished) + size(timedOut) + size(cutOff);

/** Up to two significant digits. */
export function roundUp(ms: number): number {
  const unit = 10 ** (Math.floor(Math.log10(ms)) - 1);
  return Math.ceil(ms / unit - 1e-9) * unit;
}

const withFloor = (ms: number): number => roundUp(Math.max(ms, FLOOR_MS));

function provisional({ finished }: Durations, limitMs: number | null, lack: string): Recommendation {
  const doubled = Math.ceil(2 * (entries(finished).at(-1)?.[0] ?? 0));
  if (limitMs !== null && limitMs >= doubled) {
    return { verdict: 'provisional', timeoutMs: limitMs, reason: `${lack}, so the present limit stands.` };
  }
  if (doubled === 0) return { verdict: 'provisional', timeoutMs: null, reason: 'No call has succeeded yet.' };
  const floored = limitMs === null && doubled < FLOOR_MS;
  const basis = floored ? 'the floor of 1 s' : 'twice the longest success';
  return {
    verdict: 'provisional',
    timeoutMs: floored ? FLOOR_MS : doubled,
    reason: `${lack}, so this is ${basis}.`,
  };
}

/** Calls that a longer limit would not save: many reach a long limit, and hardly any finish near it. */
function hangs(durations: Durations, limitMs: number | null): Recommendation | undefined {
  if (limitMs === null || limitMs < 30 * SECOND) return undefined;
  const timeouts = countWhere(durations.timedOut, (ms) => ms > limitMs || isAtLimit(ms, limitMs));
  const lateFinishes = countWhere(durations.finished, (ms) => ms > limitMs / 2);
  const rate = timeouts / samplesIn(durations);
  if (rate <= 0.01 || lateFinishes > timeouts / 10) return undefined;
  const reason = `${formatRate(rate)} of calls run into the limit, and hardly any finish near it. They hang: a longer timeout will not help.`;
  return { verdict: 'hangs', timeoutMs: limitMs, reason };
}

function pastLimit(durations: Durations, limitMs: number | null): Recommendation {
  const cutoff = longestCutoff(durations.timedOut, MIN_CUT_OFF, limitMs);
  const unknown = 'Over 1% of calls are cut off, so p99 is unknown';
  if (cutoff !== null && (limitMs === null || 2 * cutoff > limitMs)) {
    const reason = `${unknown}. Double the ${formatDuration(cutoff)} at which they stop, and measure again.`;
    return { verdict: limitMs === null ? 'set' : 'raise', timeoutMs: withFloor(2 * cutoff), reason };
  }
  if (limitMs === null) return provisional(durations, limitMs, unknown);
  return {
    verdict: 'keep',
    timeoutMs: limitMs,
    reason: `${unknown}, but too few reached this limit to blame it.`,
  };
}

function fromBound(boundMs: number, limitMs: number | null): Recommendation {
  const timeoutMs = withFloor(boundMs * HEADROOM);
  const basis = boundMs * HEADROOM < FLOOR_MS ? 'the floor is' : 'adding 25% gives';
  const sum = `p99 is at most ${formatDuration(boundMs)} (95% sure); ${basis} ${formatDuration(timeoutMs)}`;
  if (limitMs === null) return { verdict: 'set', timeoutMs, reason: `${sum}.` };
  if (timeoutMs > limitMs) return { verdict: 'raise', timeoutMs, reason: `${sum}.` };
  if (timeoutMs < 0.8 * limitMs) return { verdict: 'lower', timeoutMs, reason: `${sum}.` };
  return { verdict: 'keep', timeoutMs: limitMs, reason: `${sum}, within 20% of the limit.` };
}

/** The method is in docs/advice.md. */
export function advise(
  durations: Durations,
  declaredMs: number | null,
  noun: 'call' | 'job' = 'call',
): Advice {
  const samples = samplesIn(durations);
  const limitMs = declaredMs ?? observedLimit(durations.finished, durations.timedOut);
  const limitSource = limitMs === null ? null : declaredMs === null ? 'observed' : 'declared';
  const steps = kaplanMeier(durations.finished, merge(new Map(durations.timedOut), durations.cutOff));
  // One success that slips past the limit would take all the weight of the calls cut off there.
  const withinLimit = (ms: number | null): number | null =>
    ms !== null && ms <= (limitMs ?? Infinity) ? ms : null;
  const p99Ms = samples < MIN_SAMPLES ? null : withinLimit(p99Of(steps));

  const recommend = (): Recommendation => {
    if (samples < MIN_SAMPLES) {
      return {
        verdict: 'insufficient_data',
        timeoutMs: null,
        reason: `${plural(samples, 'call')} of the ${MIN_SAMPLES} needed.`,
      };
    }
    if (samples < ENOUGH_SAMPLES) {
      return provisional(durations, limitMs, `Bounding p99 takes ${formatCount(ENOUGH_SAMPLES)} calls`);
    }
    if (p99Ms === null) return hangs(durations, limitMs) ?? pastLimit(durations, limitMs);
    const boundMs = withinLimit(p99UpperBound(steps));
    if (boundMs !== null) return fromBound(boundMs, limitMs);
    if (limitMs === null) return provisional(durations, limitMs, 'Too many calls were cut off to bound p99');
    return {
      verdict: 'keep',
      timeoutMs: limitMs,
      reason: 'p99 is within the limit, but its upper bound is not known to be.',
    };
  };
  const { reason, ...recommendation } = recommend();
  return {
    samples,
    p99Ms,
    limitMs,
    limitSource,
    ...recommendation,
    reason: reason.replace(/\bcall(?=s?\b)/g, noun),
  };
}
