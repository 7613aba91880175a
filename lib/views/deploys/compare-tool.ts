/** Whether one tool does worse on a new version. */
import { z } from 'zod';
import { isSlower } from '../../advice/shift';
import { formatRate } from '../../model/format';
import { gStatistic, type Share } from '../../model/g-statistic';
import { object, text } from '../../model/shapes';
import { attemptsIn, badIn, callsIn, MIN_SAMPLES } from '../../model/stats';
import type { Tally } from '../../model/tally';

// A difference this large arises by chance once in a thousand times.
const MIN_CONTRAST = 10.8;
const MIN_DIFFERENCE = { ratio: 1.5, share: 0.005, ms: 50 };
/** Fewer calls can show that a version is broken, but not that it is sound. */
const ENOUGH_CALLS = 100;

/** Worst first. */
export const COMPARISON_RESULTS = ['worse', 'too_few', 'better', 'same'] as const;
export type ComparisonResult = (typeof COMPARISON_RESULTS)[number];

export const toolResultSchema = object({ verdict: z.enum(COMPARISON_RESULTS), reason: text });
type ToolResult = z.infer<typeof toolResultSchema>;

const unanswered = (tally: Tally): Share => ({
  bad: badIn(tally) - tally.error,
  calls: callsIn(tally) - tally.caller_error,
});
const failed = (tally: Tally): Share => ({ bad: tally.error, calls: attemptsIn(tally) });
const SHARES = { 'time out or get no answer': unanswered, fail: failed };

const TOO_FEW: ToolResult = {
  verdict: 'too_few',
  reason: `too few calls to say: each version needs ${ENOUGH_CALLS}`,
};

const rateOf = ({ bad, calls }: Share): number => bad / calls;

const isHigher = (one: Share, other: Share): boolean =>
  gStatistic(one, other) > MIN_CONTRAST &&
  rateOf(one) >= Math.max(MIN_DIFFERENCE.ratio * rateOf(other), rateOf(other) + MIN_DIFFERENCE.share);

/** `timed` is false for a tool that waits for a job, since its duration says nothing of the version. */
export function compareTool(base: Tally, candidate: Tally, timed: boolean): ToolResult {
  const fewest = Math.min(callsIn(base), callsIn(candidate));
  const differences = (one: Tally, other: Tally, word: string): string[] => [
    ...Object.entries(SHARES).flatMap(([verb, shareOf]) =>
      isHigher(shareOf(one), shareOf(other))
        ? `${formatRate(rateOf(shareOf(candidate)))} of calls ${verb}, against ${formatRate(rateOf(shareOf(base)))}`
        : [],
    ),
    ...(timed && fewest >= MIN_SAMPLES && isSlower(one, other, MIN_DIFFERENCE.ms)
      ? [`calls are at least 20% ${word}`]
      : []),
  ];
  const worse = differences(candidate, base, 'slower');
  if (worse.length > 0) return { verdict: 'worse', reason: worse.join('; ') };
  if (fewest < ENOUGH_CALLS) return TOO_FEW;
  const better = differences(base, candidate, 'faster');
  return better.length > 0
    ? { verdict: 'better', reason: better.join('; ') }
    : { verdict: 'same', reason: 'no difference shows' };
}

/** A tool that the base has no calls of is compared with all of the base's tools. Some tools often err, so errors count only past 50%. */
export function compareNewTool(allOfBase: Tally, candidate: Tally): ToolResult {
  const worse = Object.entries(SHARES).flatMap(([verb, shareOf]) => {
    const [own, others] = [shareOf(candidate), shareOf(allOfBase)];
    return isHigher(own, others) && (shareOf !== failed || rateOf(own) > 0.5)
      ? `${formatRate(rateOf(own))} of calls ${verb}, against ${formatRate(rateOf(others))} of the base's other tools`
      : [];
  });
  if (worse.length > 0) return { verdict: 'worse', reason: worse.join('; ') };
  return Math.min(callsIn(allOfBase), callsIn(candidate)) < ENOUGH_CALLS
    ? TOO_FEW
    : { verdict: 'same', reason: 'the base has no calls of it, and it looks sound' };
}
