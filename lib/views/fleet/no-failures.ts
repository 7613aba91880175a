import { plural } from '../../model/format';
import { attemptsIn, callsIn } from '../../model/stats';
import { notVisibleIn, type Tally } from '../../model/tally';
import { describeNotVisible } from '../../model/visibility';

/** Adds to a sentence about calls the failures that their sources cannot show. */
export function withNotVisible(sentence: string, tally: Tally): string {
  const hidden = describeNotVisible(notVisibleIn(tally), attemptsIn(tally));
  return hidden ? `${sentence}; ${hidden}` : sentence;
}

/** Describes calls that show no failure. It says "none failed" only if any failure would have shown. */
export function describeNoFailures(tally: Tally, length: string, noun = 'call'): string {
  const calls = `${plural(callsIn(tally), noun)} in ${length}`;
  const qualified = withNotVisible(calls, tally);
  return qualified === calls ? `${calls}, none failed` : qualified;
}
