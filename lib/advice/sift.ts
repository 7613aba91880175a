/** Decides which of a tool's past calls are left out of its advice, and why. */
import { size } from '../model/histogram';
import { MIN_SAMPLES } from '../model/stats';
import { DAY, HOUR, MINUTE, type Range } from '../model/time';
import { finestWidth, stepsIn, widen } from '../store/rollups/grains';
import { type Reason, USUAL_MS } from './choose-samples';
import { samplesIn } from './observations';
import {
  type Burden,
  cutAt,
  durationsOf,
  isWorse,
  overlaps,
  rangeOf,
  type ReadSlices,
  type Slice,
} from './slices';
import { around, findSpells, isEchoed, mayHideSpell, returnsDaily } from './spells';

export interface LeftOut extends Range {
  /** An incident is only a suspicion, which the tool's own calls must bear out. Any other period is left out as it is. */
  reason: Exclude<Reason, 'slow_spell'>;
  /** It has not ended, so a running server keeps its values. */
  isOn: boolean;
}

export interface Sifted extends Slice {
  /** Set if its calls are left out. */
  reason?: Reason;
  /** Its calls count although many timed out during an alert, since the tool does no better at other times. */
  isChronic?: boolean;
}

export interface Sieve {
  /** No slice lies across the edge of one of these. */
  leftOut: readonly LeftOut[];
  deploys: readonly number[];
  /** A job's slow spell is a queue, which its deadline has to allow for. */
  findsSpells: boolean;
  read: ReadSlices;
  now: number;
}

// An alert is evidence already, so less is asked of the calls.
const INCIDENT: Burden = { odds: 3, g: 6.6, share: 0.01 };
const CHRONIC_SHARE = 0.05;
/** At most this many slices are read by the minute. */
const MAX_REFINED = 12;
const WEEKLY = { ms: 7 * DAY, leastMs: 2 * HOUR };

function withReasons(slices: readonly Slice[], { leftOut, deploys, findsSpells }: Sieve): Sifted[] {
  const all = slices.map((slice): Sifted => ({
    ...slice,
    reason: leftOut.find((one) => one.reason !== 'incident' && overlaps(one, slice))?.reason,
  }));
  const ordinary = all.filter(({ reason }) => !reason);
  const incidents = leftOut
    .filter(({ reason }) => reason === 'incident')
    .map((incident) => ordinary.filter((slice) => overlaps(incident, slice)))
    .filter((own) => own.length > 0);
  const spellsIn = (some: readonly Sifted[]): Sifted[] =>
    findsSpells && some.length > 0 ? findSpells(some, ordinary, deploys).flat() : [];
  const alerted = new Set(incidents.flat());
  const quiet = ordinary.filter((slice) => !alerted.has(slice));
  let spells = spellsIn(quiet);
  // Beside an earlier spell, an incident would look normal.
  const spelled = new Set(spells);
  const calm = durationsOf(incidents.length > 0 ? quiet.filter((slice) => !spelled.has(slice)) : []);
  for (const own of incidents) {
    const durations = durationsOf(own);
    const isAbnormal =
      samplesIn(calm) >= MIN_SAMPLES &&
      isWorse(durations, calm, INCIDENT) &&
      !returnsDaily(rangeOf(own), ordinary, calm);
    const isChronic = !isAbnormal && size(durations.timedOut) >= CHRONIC_SHARE * samplesIn(durations);
    for (const slice of own) Object.assign(slice, isAbnormal ? { reason: 'incident' } : { isChronic });
  }
  const kept = ordinary.filter(({ reason }) => !reason);
  if (kept.length > quiet.length) spells = spellsIn(kept);
  for (const slice of spells) Object.assign(slice, { reason: 'slow_spell', isChronic: false });
  return all;
}

/** Reads some of the slices again, in steps no finer than `step`. */
async function refined(
  slices: readonly Slice[],
  chosen: readonly Range[],
  step: number,
  { read, now }: Sieve,
): Promise<readonly Slice[]> {
  const split = chosen.filter(({ from, to }) => to - from > step && finestWidth(from, now) <= step);
  if (split.length === 0) return slices;
  const parts = await read(split.flatMap((range) => cutAt(range, stepsIn(range, step))));
  const starts = new Set(split.map(({ from }) => from));
  return [...slices.filter(({ from }) => !starts.has(from)), ...parts]
    .filter(({ tally }) => samplesIn(tally) > 0)
    .toSorted((a, b) => a.from - b.from);
}

/** The runs of neighbouring slices that are left out for this reason. */
export function runsOf(slices: readonly Sifted[], reason: Reason): Sifted[][] {
  const runs: Sifted[][] = [];
  slices.forEach((slice, at) => {
    const before = slices[at - 1];
    if (slice.reason !== reason) return;
    if (before?.reason === reason && slice.from - before.to < 2 * HOUR) runs.at(-1)!.push(slice);
    else runs.push([slice]);
  });
  return runs;
}

/** A long spell that came in the weeks before too, such as a slow Monday, counts. */
async function keepWeekly(slices: readonly Sifted[], { read, now }: Sieve): Promise<void> {
  for (const spell of runsOf(slices, 'slow_spell')) {
    const range = rangeOf(spell);
    if (range.to - range.from < WEEKLY.leastMs || range.to - range.from > WEEKLY.ms / 2) continue;
    const weeks = await read([2, 1].map((ago) => widen(around(range, -ago * WEEKLY.ms), now)));
    const own = slices.filter((slice) => overlaps(slice, around(range)));
    const usual = durationsOf(slices.filter(({ reason }) => !reason));
    if (weeks.length > 0 && weeks.every(({ tally }) => isEchoed(durationsOf(own), tally, usual)))
      for (const slice of spell) slice.reason = undefined;
  }
}

/**
 * Takes a few long slices, oldest first. Where they look uneven it reads the week by the hour, and then the hours of
 * each spell by the minute.
 */
export async function sift(given: readonly Slice[], sieve: Sieve): Promise<Sifted[]> {
  const coarse = given.filter(({ tally }) => samplesIn(tally) > 0);
  if (!sieve.findsSpells || !mayHideSpell(coarse))
    return withReasons(coarse, { ...sieve, findsSpells: false });
  const week = coarse.filter(({ to }) => to > sieve.now - USUAL_MS);
  const isYoung = week.length > 0 && sieve.now - week[0]!.from <= MAX_REFINED * HOUR;
  let slices = await refined(coarse, week, isYoung ? MINUTE : HOUR, sieve);
  if (slices.length <= MAX_REFINED) slices = await refined(slices, slices, MINUTE, sieve);
  let sifted = withReasons(slices, sieve);
  const spells = sifted.filter(({ reason }) => reason === 'slow_spell');
  const finer = await refined(slices, spells.slice(-MAX_REFINED), MINUTE, sieve);
  if (finer !== slices) sifted = withReasons(finer, sieve);
  await keepWeekly(sifted, sieve);
  return sifted;
}
