export interface Share {
  bad: number;
  calls: number;
}

const term = (seen: number, expected: number): number => (seen > 0 ? seen * Math.log(seen / expected) : 0);

/** The log-likelihood ratio of `count` in `of` against a rate. Chance reaches a value s about once in e^s. */
export const surprise = (count: number, of: number, rate: number): number =>
  term(count, of * rate) + term(of - count, of * (1 - rate));

/** The G statistic of "the first group is bad more often", and 0 if it is not. 6.6 is p = 0.01, and 10.8 is p = 0.001. */
export function gStatistic(one: Share, other: Share): number {
  if (one.bad * other.calls <= other.bad * one.calls) return 0;
  const rate = (one.bad + other.bad) / (one.calls + other.calls);
  return 2 * (surprise(one.bad, one.calls, rate) + surprise(other.bad, other.calls, rate));
}
