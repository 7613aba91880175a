import { plural } from '../../model/format';
import { attemptsIn, callsIn } from '../../model/stats';
import { notVisibleIn, type Tally } from '../../model/tally';
import { describeNotVisible } from '../../model/visibility';

/** The calls at the end of a range, and how long a time that is in words. */
export interface RecentCalls {
  tally: Tally;
  length: string;
  /** Some of the calls only started tasks, and nothing reports how those end. */
  hasUnseenTasks?: boolean;
}

/** Adds to a sentence about calls the failures that their sources cannot show. */
export function withNotVisible(sentence: string, { tally, hasUnseenTasks }: RecentCalls): string {
  const hidden = describeNotVisible(notVisibleIn(tally), attemptsIn(tally));
  return [sentence, hidden, hasUnseenTasks && 'failed tasks are not visible'].filter(Boolean).join('; ');
}

/** Describes calls that show no failure. It says "none failed" only if any failure would have shown. */
export function describeNoFailures(recent: RecentCalls, noun = 'call'): string {
  const calls = `${plural(callsIn(recent.tally), noun)} in ${recent.length}`;
  const qualified = withNotVisible(calls, recent);
  return qualified === calls ? `${calls}, none failed` : qualified;
}
