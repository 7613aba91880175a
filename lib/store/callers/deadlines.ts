/** Learns callers' deadlines from when they leave calls: a timer always gives up at the same moment, and a person does not. */
import { binomialCdf } from '../../model/binomial';
import { SECOND } from '../../model/time';
import type { Departure } from '../db/tuning-schema';

const MIN_DEADLINE_MS = 500;
const NEEDED = { said: 3, unsaid: 5 };
/** A cluster is compared with the departures whose waits are within this factor of its own. */
const NEIGHBOURHOOD = 1.5;
const DENSER_BY = 3;
const MAX_CHANCE = 1e-6;
const MAX_DEADLINES = 5;

export interface Deadline {
  ms: number;
  /** How many calls the caller left at this deadline, and when it last did. */
  calls: number;
  lastAt: number;
}

const toleranceAt = (ms: number): number => Math.max(60, ms / 200);

export const isAtDeadline = (ms: number, deadlineMs: number): boolean =>
  Math.abs(ms - deadlineMs) <= 2 * toleranceAt(deadlineMs);

/** Departures within a second of each other count once, since one action, such as quitting, caused them all. */
function occasionsIn(departures: readonly Departure[]): number {
  let [last, occasions] = [-Infinity, 0];
  for (const [at] of departures.toSorted((a, b) => a[0] - b[0])) {
    if (at - last > SECOND) [last, occasions] = [at, occasions + 1];
  }
  return occasions;
}

function isTimer(cluster: readonly Departure[], ms: number, all: readonly Departure[]): boolean {
  if (cluster.filter(([, , said]) => said).length >= NEEDED.said) return true;
  if (ms < MIN_DEADLINE_MS) return false;
  const [from, to] = [ms / NEIGHBOURHOOD, ms * NEIGHBOURHOOD];
  const around = all.filter(([, other]) => other >= from && other <= to && !isAtDeadline(other, ms));
  const occasions = occasionsIn(cluster);
  const [near, share] = [occasions + around.length, (2 * toleranceAt(ms)) / (to - from)];
  return (
    occasions >= Math.max(NEEDED.unsaid, DENSER_BY * share * near) &&
    1 - binomialCdf(occasions - 1, near, share) < MAX_CHANCE
  );
}

/** Returns the roundest value that fits the measured one, since timers are set to round numbers. */
function rounded(ms: number): number {
  const guesses = [1, 2, 3].map((digits) => Number(ms.toPrecision(digits)));
  return (
    guesses.find((guess) => Math.abs(guess - ms) <= Math.min(toleranceAt(ms), ms / 20)) ?? Math.round(ms)
  );
}

function densest(sorted: readonly Departure[]): Departure[] {
  let best = [0, 0];
  for (let from = 0, to = 0; from < sorted.length; from++) {
    const [, ms] = sorted[from]!;
    while (to < sorted.length && sorted[to]![1] <= ms + 2 * toleranceAt(ms)) to++;
    if (to - from > best[1]! - best[0]!) best = [from, to];
  }
  return sorted.slice(...best);
}

/** The deadlines behind one client's departures, the most recently met first. */
export function deadlinesIn(departures: readonly Departure[]): Deadline[] {
  const deadlines: Deadline[] = [];
  let rest = departures.toSorted((a, b) => a[1] - b[1]);
  for (let turn = 0; turn < MAX_DEADLINES && rest.length >= NEEDED.said; turn++) {
    const cluster = densest(rest);
    const [, median] = cluster[cluster.length >> 1]!;
    if (isTimer(cluster, median, departures)) {
      const lastAt = Math.max(...cluster.map(([at]) => at));
      deadlines.push({ ms: rounded(median), calls: cluster.length, lastAt });
    }
    rest = rest.filter(([, ms]) => !isAtDeadline(ms, median));
  }
  return deadlines.toSorted((a, b) => b.lastAt - a.lastAt);
}
