/** The figures that answers give for any set of calls. */
import type { z } from 'zod';
import { OUTCOMES } from '../../protocol/conventions';
import { size } from './histogram';
import { each, flag, maybeNumber, named, number, object, text } from './shapes';
import { attemptsIn, callsIn, type OutcomeCounts, percentiles, share, timeoutsIn } from './stats';
import { notVisibleIn, type TallyPart } from './tally';
import { FAILURE_KINDS, kindsIn } from './visibility';

export const figuresSchema = named(
  'Figures',
  object({
    ...each(number, 'calls', 'timeouts'),
    timeoutRate: maybeNumber.describe('Of the calls that ran, from 0 to 1.'),
    ...each(maybeNumber, 'meanMs', 'p50Ms', 'p95Ms', 'p99Ms'),
    lowerBound: named(
      'LowerBounds',
      object(each(flag, 'p50', 'p95', 'p99')).describe(
        'True where timeouts cut the percentile short, or may have done so unseen.',
      ),
    ),
    outcomes: named('Outcomes', object(each(number, ...OUTCOMES))),
    inferredTimeouts: number.describe(
      'How many of the client timeouts were inferred from when the caller left.',
    ),
    blindCalls: number.describe(
      'Calls whose source cannot see timeouts. If that is all of them, `timeoutRate` is null.',
    ),
    notVisible: named(
      'NotVisible',
      object(each(number, ...FAILURE_KINDS)).describe(
        'For timeouts, `isError` results and JSON-RPC errors, how many calls could have failed in that way unseen. ' +
          'It is left out if there are none. Otherwise the counts and rates of those failures are lower bounds.',
      ),
    ).optional(),
    overruns: object(each(number, 'calls', 'totalMs')).describe(
      'Calls whose handler worked on after they were cut off.',
    ),
  }),
);
export type Figures = z.infer<typeof figuresSchema>;

/** The figures of one server, tool, method or kind of job. */
export const statsSchema = object({ ...each(text, 'name', 'environment'), ...figuresSchema.shape });
export type Stats = z.infer<typeof statsSchema>;

/** A histogram's durations from `fromMs` up to, and not including, `toMs`. */
export const barSchema = object(each(number, 'fromMs', 'toMs', 'ok', 'timedOut'));
export type Bar = z.infer<typeof barSchema>;

export function figuresOf(tally: TallyPart): Figures {
  const [p50, p95, p99] = percentiles(tally, 50, 95, 99);
  const mean = share(tally.latencySumMs, size(tally.finished) + size(tally.timedOut));
  const notVisible = notVisibleIn(tally);
  return {
    calls: callsIn(tally),
    timeouts: timeoutsIn(tally),
    timeoutRate:
      tally.blind >= attemptsIn(tally) && timeoutsIn(tally) === 0
        ? null
        : share(timeoutsIn(tally), attemptsIn(tally)),
    meanMs: mean && Math.round(mean * 1_000) / 1_000,
    p50Ms: p50.ms,
    p95Ms: p95.ms,
    p99Ms: p99.ms,
    lowerBound: { p50: p50.lowerBound, p95: p95.lowerBound, p99: p99.lowerBound },
    outcomes: Object.fromEntries(OUTCOMES.map((outcome) => [outcome, tally[outcome]])) as OutcomeCounts,
    inferredTimeouts: tally.inferred,
    blindCalls: tally.blind,
    ...(kindsIn(notVisible).length > 0 && { notVisible }),
    overruns: { calls: tally.overruns, totalMs: Math.round(tally.overrunMs) },
  };
}
