/** The statistics of a spike: is some recent stretch of calls too bad to be chance, and is it over? */
import { surprise } from '../../model/g-statistic';
import { MINUTE, SECOND } from '../../model/time';
import {
  type Count,
  FRESH_MS,
  MAX_WINDOW_MS,
  MIN_WINDOW_CALLS,
  type Round,
  type Slice,
  sum,
  type UsualRate,
} from './evidence';
import type { Tuning } from './tuning';

const BURST_MS = 20 * SECOND;
// The chance of a bad moment is an upper bound, so moments need less surprise than calls. This was set by simulation.
const CREDIT_OF_MOMENTS = 1.5;
const SUSTAINED_MS = 2 * MINUTE;
// At this surprise, the incident's rate would give so few bad calls about once in ten thousand times.
const RECOVERY_SURPRISE = 9.2;
const MIN_QUIET_CALLS = 3;
export const MIN_USUAL_RATE = 0.005;

/** What a rule counts, and what it takes for usual. */
export interface Measure {
  count: Count;
  of: Count;
  /** The calls that show a recovery. Calls that now fail in another way do not. */
  healthy: Count;
  usual: UsualRate;
  /** From the calls before a window, the most that the rate may usually be, and the least share that is a spike. */
  expect: (count: number, of: number) => { rate: number; line: number };
}

/** How a scope's bad calls usually come: one by one, in bursts of a tick or less, or in longer ones. */
export type Bursts = 'none' | 'short' | 'long';

export interface Spike {
  since: number;
  count: number;
  of: number;
  baseline: number | null;
  line: number;
}

/** The upper end of Wilson's interval. With no calls it is 1. */
function upperBound(count: number, of: number, z: number): number {
  const spread = of > 0 ? (count * (of - count)) / of : 0;
  return (count + (z * z) / 2 + z * Math.sqrt(spread + (z * z) / 4)) / (of + z * z);
}

/** For calls whose usual rate may be anything. Nothing is assumed, so a short past gives a wide bound. */
export const expectAnyRate: Measure['expect'] = (count, of) => {
  const usual = of > 0 ? count / of : 1;
  return {
    rate: Math.max(MIN_USUAL_RATE, upperBound(count, of, 3)),
    line: Math.min(Math.max(2 * usual, usual + 0.05), (1 + usual) / 2),
  };
};

/** A busier server has more chances to be unlucky, so it must be more surprising for the same false pages a month. */
export function neededSurprise(round: Round): number {
  if (round.surpriseNeeded !== undefined) return round.surpriseNeeded;
  const { evidence, now } = round;
  const slices = evidence.scopes[0]?.slices ?? [];
  let calls = 0;
  for (const slice of slices) if (slice.to > now - MAX_WINDOW_MS) calls += slice.calls;
  const perMinute =
    calls / Math.max(MAX_WINDOW_MS / MINUTE, ((slices[0]?.to ?? 0) - (slices[0]?.from ?? 0)) / MINUTE);
  // The constants were set by simulation. The bar falls slowly for a quiet server, since its counts are so small.
  const busyness = Math.log(perMinute / 60);
  round.surpriseNeeded = Math.max(12.5, 14.6 + (busyness > 0 ? busyness : -(busyness ** 2) / 8));
  return round.surpriseNeeded;
}

/** The adjoining slices, over `BURST_MS` or one minute's slice, that hold the most bad calls. */
function worstBurst(slices: readonly Slice[], measure: Measure): { count: number; of: number } {
  let worst = { count: 0, of: 0 };
  for (let at = 0; at < slices.length; at++) {
    const last = slices[at]!;
    if (last.to - last.from > MINUTE) continue;
    const burst = { count: 0, of: 0 };
    for (let next = at; next === at || (slices[next]?.from ?? -Infinity) >= last.to - BURST_MS; next++) {
      burst.count += measure.count(slices[next]!);
      burst.of += measure.of(slices[next]!);
    }
    if (burst.count > worst.count) worst = burst;
  }
  return worst;
}

/** Bursts have a longer tail than their variance suggests, so the worst one is left out. */
function surpriseBeyondBurst(window: readonly Slice[], measure: Measure, rate: number): number {
  const burst = worstBurst(window, measure);
  const count = sum(window, measure.count) - burst.count;
  const of = sum(window, measure.of) - burst.of;
  return count > rate * of ? surprise(count, of, rate) / measure.usual.dispersion : 0;
}

/**
 * Counts moments in place of calls, since one stall fails every call in it. Each slice is a moment, which is bad if
 * `line` of its calls are. The longest unbroken run of bad ones, up to `BURST_MS`, may be one stall, and counts as one.
 */
function surpriseOfMoments(window: readonly Slice[], measure: Measure, rate: number, line: number): number {
  const moments = window.filter((slice) => measure.of(slice) > 0);
  let bad = 0;
  let expected = 0;
  let longestRun = 0;
  for (let at = 0, runStart = 0; at < moments.length; at++) {
    const slice = moments[at]!;
    const of = measure.of(slice);
    const least = Math.ceil(line * of);
    // This is Markov's bound on the chance of so many bad calls, which holds however they are bunched.
    expected += Math.min(1, (rate * of) / least);
    if (measure.count(slice) < least) {
      runStart = at + 1;
      continue;
    }
    bad++;
    while (runStart < at && moments[runStart]!.to - slice.from > BURST_MS) runStart++;
    longestRun = Math.max(longestRun, at - runStart + 1);
  }
  const chance = expected / moments.length;
  const [count, of] = [bad - longestRun + 1, moments.length - longestRun + 1];
  return bad > 0 && count > chance * of ? surprise(count, of, chance) + CREDIT_OF_MOMENTS : 0;
}

function totalOf(slices: readonly Slice[], measure: Measure): { count: number; of: number } {
  let { count, of } = measure.usual;
  for (const slice of slices) {
    count += measure.count(slice);
    of += measure.of(slice);
  }
  return { count, of };
}

/** Tries every window that ends now, and returns the most surprising one that is a spike. */
export function findSpike(
  slices: readonly Slice[],
  measure: Measure,
  { minCount, minRate }: Tuning,
  { needed, bursts, notBefore, now }: { needed: number; bursts: Bursts; notBefore: number; now: number },
): Spike | undefined {
  let all: { count: number; of: number } | undefined;
  let best: Spike | undefined;
  let most = needed;
  let count = 0;
  let of = 0;
  for (let at = 0; at < slices.length; at++) {
    const slice = slices[at]!;
    const isPast = slice.to <= now - MAX_WINDOW_MS && of >= MIN_WINDOW_CALLS;
    if (isPast || slice.from < notBefore || (count === 0 && slice.to <= now - FRESH_MS)) break;
    const own = measure.count(slice);
    count += own;
    of += measure.of(slice);
    if (own === 0 || count < minCount || count < minRate * of) continue;

    all ??= totalOf(slices, measure);
    const [countBefore, ofBefore] = [all.count - count, all.of - of];
    const { rate, line } = measure.expect(countBefore, ofBefore);
    const ofCalls = count < Math.max(line, rate) * of ? 0 : surprise(count, of, rate);
    if (ofCalls < most) continue;
    const window = slices.slice(0, at + 1);
    const score = Math.max(
      bursts === 'none' ? ofCalls / measure.usual.dispersion : surpriseBeyondBurst(window, measure, rate),
      bursts === 'short' ? surpriseOfMoments(window, measure, rate, Math.max(line, minRate)) : 0,
    );
    if (score < most) continue;
    most = score;
    best = {
      since: slice.from,
      count,
      of,
      baseline: ofBefore > 0 ? countBefore / ofBefore : null,
      line: Math.max(line, minRate),
    };
  }
  return best;
}

/** Since when the calls have been healthy, if that is for long enough and there were enough of them. */
export function recoveredSince(
  slices: readonly Slice[],
  measure: Pick<Measure, 'count' | 'healthy'>,
  spike: Spike,
  now: number,
): number | undefined {
  // A capped baseline can lie above the line, and then is no level to return to.
  const usual = spike.baseline !== null && spike.baseline < spike.line ? spike.baseline : spike.line / 2;
  const incidentRate = Math.max(spike.line, Math.min((1 + usual) / 2, spike.count / spike.of));
  let count = 0;
  let of = 0;
  let isFirst = true;
  for (const slice of slices) {
    if (slice.from < spike.since) break;
    const own = measure.count(slice);
    count += own;
    of += own + measure.healthy(slice);
    if (now - slice.from < SUSTAINED_MS || of === 0) continue;
    if (isFirst && count >= spike.line * of) return undefined;
    isFirst = false;
    const isSure =
      count < ((spike.line + usual) / 2) * of && surprise(count, of, incidentRate) >= RECOVERY_SURPRISE;
    const isQuiet = count === 0 && of >= MIN_QUIET_CALLS && now - slice.from >= MAX_WINDOW_MS;
    if (isSure || isQuiet) return slice.from;
  }
  return undefined;
}

/** Like `findSpike`, but skips a spike that is already over, such as a back-filled one, and keeps it out of the usual rate. */
export function findOngoingSpike(
  ...[slices, measure, tuning, when]: Parameters<typeof findSpike>
): Spike | undefined {
  const spike = findSpike(slices, measure, tuning, when);
  const overSince = spike && recoveredSince(slices, measure, spike, when.now);
  if (!spike || overSince === undefined) return spike;
  const others = slices.filter(({ from }) => from >= overSince || from < spike.since);
  return findSpike(others, measure, tuning, { ...when, notBefore: overSince });
}
