/** Whether one tool, or one kind of job, does worse on a new version. */
import { z } from 'zod';
import { isSlower } from '../../advice/shift';
import { formatRate } from '../../model/format';
import { gStatistic, type Share } from '../../model/g-statistic';
import { object, text } from '../../model/shapes';
import { attemptsIn, badIn, callsIn, MIN_SAMPLES, share } from '../../model/stats';
import { notVisibleIn, type Tally } from '../../model/tally';
import { FAILURE_KINDS, type FailureKind, nameKinds } from '../../model/visibility';

// A difference this large arises by chance once in a thousand times.
const MIN_CONTRAST = 10.8;
const MIN_DIFFERENCE = { ratio: 1.5, share: 0.005, ms: 50 };
/** Fewer calls can show that a version is broken, but not that it is sound. */
const ENOUGH_CALLS = 100;

/** Worst first. */
export const COMPARISON_RESULTS = ['worse', 'not_visible', 'too_few', 'better', 'same'] as const;
export type ComparisonResult = (typeof COMPARISON_RESULTS)[number];

export const toolResultSchema = object({ verdict: z.enum(COMPARISON_RESULTS), reason: text });
type ToolResult = z.infer<typeof toolResultSchema>;

/** `hidden` is the part of the calls that could have been bad unseen. */
type SeenShare = Share & { hidden: number };

const hiddenIn = (tally: Tally, kind: FailureKind): number =>
  share(notVisibleIn(tally)[kind], attemptsIn(tally)) ?? 0;

const unanswered = (tally: Tally): SeenShare => ({
  bad: badIn(tally) - tally.error,
  calls: callsIn(tally) - tally.caller_error,
  hidden: hiddenIn(tally, 'timeouts'),
});
const failed = (tally: Tally): SeenShare => ({
  bad: tally.error,
  calls: attemptsIn(tally),
  hidden: Math.max(hiddenIn(tally, 'toolErrors'), hiddenIn(tally, 'rpcErrors')),
});
const SHARES = { 'time out or get no answer': unanswered, fail: failed };

type Noun = 'calls' | 'jobs';

const tooFew = (noun: Noun): ToolResult => ({
  verdict: 'too_few',
  reason: `too few ${noun} to say: each version needs ${ENOUGH_CALLS}`,
});

const rateOf = ({ bad, calls }: Share): number => bad / calls;

/** A side whose source shows less may only seem to fail less, so its rate is taken over the calls that show as much. */
export function isHigher(one: SeenShare, other: SeenShare): boolean {
  const comparable = { bad: other.bad, calls: other.calls * (1 - Math.max(0, other.hidden - one.hidden)) };
  const rate = rateOf(comparable);
  return (
    comparable.calls > other.bad &&
    gStatistic(one, comparable) > MIN_CONTRAST &&
    rateOf(one) >= Math.max(MIN_DIFFERENCE.ratio * rate, rate + MIN_DIFFERENCE.share)
  );
}

/** The kinds of failure that could make a difference between these calls without showing. */
export const hiddenKinds = (...tallies: Tally[]): FailureKind[] =>
  FAILURE_KINDS.filter((kind) => tallies.some((tally) => hiddenIn(tally, kind) > MIN_DIFFERENCE.share));

const notVisible = (...tallies: Tally[]): ToolResult => ({
  verdict: 'not_visible',
  reason: `nothing looks worse, but ${nameKinds(hiddenKinds(...tallies))} are not visible`,
});

/** Whether the candidate would be worse if the base had as few failures as it shows. */
const mayBeWorse = (base: Tally, candidate: Tally): boolean =>
  hiddenKinds(base).length > 0 &&
  Object.values(SHARES).some((shareOf) => isHigher(shareOf(candidate), { ...shareOf(base), hidden: 0 }));

/** `timed` is false for a tool that waits for a job, since its duration says nothing of the version. */
export function compareTool(base: Tally, candidate: Tally, timed: boolean, noun: Noun): ToolResult {
  const fewest = Math.min(callsIn(base), callsIn(candidate));
  const differences = (one: Tally, other: Tally, word: string): string[] => [
    ...Object.entries(SHARES).flatMap(([verb, shareOf]) =>
      isHigher(shareOf(one), shareOf(other))
        ? `${formatRate(rateOf(shareOf(candidate)))} of ${noun} ${verb}, against ${formatRate(rateOf(shareOf(base)))}`
        : [],
    ),
    ...(timed && fewest >= MIN_SAMPLES && isSlower(one, other, MIN_DIFFERENCE.ms)
      ? [`${noun} are at least 20% ${word}`]
      : []),
  ];
  const worse = differences(candidate, base, 'slower');
  if (worse.length > 0) return { verdict: 'worse', reason: worse.join('; ') };
  if (mayBeWorse(base, candidate)) return notVisible(base, candidate);
  if (fewest < ENOUGH_CALLS) return tooFew(noun);
  // A version also looks sound when its calls fail, or are cut off, unseen.
  if (hiddenKinds(candidate).length > 0) return notVisible(base, candidate);
  const better = differences(base, candidate, 'faster');
  return better.length > 0
    ? { verdict: 'better', reason: better.join('; ') }
    : { verdict: 'same', reason: 'no difference shows' };
}

/** A tool that the base has no calls of is compared with all of the base's tools. Some tools often err, so errors count only past 50%. */
export function compareNewTool(allOfBase: Tally, candidate: Tally, noun: Noun): ToolResult {
  const worse = Object.entries(SHARES).flatMap(([verb, shareOf]) => {
    const [own, others] = [shareOf(candidate), shareOf(allOfBase)];
    return isHigher(own, others) && (shareOf !== failed || rateOf(own) > 0.5)
      ? `${formatRate(rateOf(own))} of ${noun} ${verb}, against ${formatRate(rateOf(others))} of the base's other tools`
      : [];
  });
  if (worse.length > 0) return { verdict: 'worse', reason: worse.join('; ') };
  if (Math.min(callsIn(allOfBase), callsIn(candidate)) < ENOUGH_CALLS) return tooFew(noun);
  return hiddenKinds(candidate).length > 0
    ? notVisible(candidate)
    : { verdict: 'same', reason: `the base has no ${noun} of it, and it looks sound` };
}
