/** Chooses which of a tool's past calls the advice is based on. */
import { MIN_SAMPLES } from '../model/stats';
import { addTally, emptyTally, type Tally } from '../model/tally';
import { DAY, HOUR } from '../model/time';
import { ENOUGH_SAMPLES, hidesTimeouts, samplesIn } from './observations';
import { type Direction, shiftOf } from './shift';

export const USUAL_MS = 7 * DAY;
/** How long a shift must last. Nights and weekends are often faster, and a limit lowered for them would cut the morning's calls. */
export const LASTING_MS: Record<Direction, number> = { slower: 6 * HOUR, faster: 3 * DAY };
export const MAX_HISTORY_MS = 90 * DAY;
/** With this many jobs, the longest is longer than all but 1 in 2,000, with 95% confidence. */
const ENOUGH_JOBS = 6_000;

export const REASONS = ['incident', 'slow_spell', 'override'] as const;
export type Reason = (typeof REASONS)[number];
export type Kind = 'tool' | 'job';

export const enoughFor = (kind: Kind): number => (kind === 'job' ? ENOUGH_JOBS : ENOUGH_SAMPLES);

/** The calls from `from` until the next newer period. */
export interface HistoryPeriod {
  from: number;
  /** Set if the period begins with a deploy of this version. */
  version?: string;
  /** Only the calls that count. */
  tally: Tally;
}

interface Shift {
  at: number;
  direction: Direction;
  version: string | undefined;
}

interface Samples {
  tally: Tally;
  from: number;
  /** Set if older calls were dropped for being different. */
  shift?: Shift;
}

const sum = (tallies: readonly Tally[]): Tally =>
  tallies.length === 1 ? tallies[0]! : tallies.reduce(addTally, emptyTally());

function talliesNeededFor(tallies: readonly Tally[], samples: number): number {
  let left = samples;
  return tallies.findIndex((tally) => (left -= samplesIn(tally)) <= 0) + 1 || tallies.length;
}

function shiftAfter(
  newer: readonly Tally[],
  older: readonly Tally[],
  period: HistoryPeriod,
  now: number,
): Shift | undefined {
  const { from: at, version } = period;
  const isDeploy = version !== undefined;
  if (!isDeploy && now - at < LASTING_MS.slower) return undefined;
  // Unless a deploy explains the shift, both its first calls and its latest must differ from the older ones.
  const split = talliesNeededFor(newer, MIN_SAMPLES);
  const rest = newer.slice(split).toReversed();
  const sides = [
    older.slice(0, talliesNeededFor(older, ENOUGH_SAMPLES)),
    ...(isDeploy ? [newer] : [newer.slice(0, split), rest.slice(0, talliesNeededFor(rest, MIN_SAMPLES))]),
  ];
  if (sides.some((side) => side.reduce((count, tally) => count + samplesIn(tally), 0) < MIN_SAMPLES))
    return undefined;
  const [before, ...parts] = sides.map(sum) as [Tally, ...Tally[]];
  const direction = shiftOf(parts[0]!, before);
  if (!direction || (!isDeploy && now - at < LASTING_MS[direction])) return undefined;
  return parts.slice(1).every((part) => shiftOf(part, before) === direction)
    ? { at, direction, version }
    : undefined;
}

/** `periods` must be newest first, and not empty. */
export function chooseSamples(periods: readonly HistoryPeriod[], now: number, kind: Kind): Samples {
  const tallies = periods.map(({ tally }) => tally);
  const chosen: Samples = { tally: emptyTally(), from: now };
  for (const [at, period] of periods.entries()) {
    const isWidening = chosen.from <= now - USUAL_MS;
    if (isWidening && samplesIn(chosen.tally) >= enoughFor(kind)) break;
    // Once timeouts have become visible, the calls from before would only hide them again.
    if (hidesTimeouts(tallies[at]!) && samplesIn(chosen.tally) >= MIN_SAMPLES && !hidesTimeouts(chosen.tally))
      break;
    const isEmpty = samplesIn(tallies[at]!) === 0;
    if (!isWidening || !isEmpty) chosen.from = period.from;
    addTally(chosen.tally, tallies[at]!);
    // Days without a queue do not make the next one shorter, so only a deploy drops older jobs.
    if (period.version === undefined && (kind === 'job' || (isEmpty && isWidening))) continue;
    chosen.shift = shiftAfter(tallies.slice(0, at + 1), tallies.slice(at + 1), period, now);
    if (chosen.shift) return { ...chosen, from: period.from };
  }
  return chosen;
}
