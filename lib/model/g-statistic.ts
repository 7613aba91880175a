export interface Share {
  bad: number;
  calls: number;
}

const term = (seen: number, expected: number): number => (seen > 0 ? seen * Math.log(seen / expected) : 0);

/** The G statistic of "the first group is bad more often", and 0 if it is not. 6.6 is p = 0.01, and 10.8 is p = 0.001. */
export function gStatistic(one: Share, other: Share): number {
  if (one.bad * other.calls <= other.bad * one.calls) return 0;
  const rate = (one.bad + other.bad) / (one.calls + other.calls);
  const of = ({ bad, calls }: Share): number =>
    term(bad, calls * rate) + term(calls - bad, calls * (1 - rate));
  return 2 * (of(one) + of(other));
}
