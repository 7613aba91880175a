/** A circuit that was opened by hand says nothing of its tool: its refusals are no failures, and their quiet is no recovery. */
import { MINUTE, SECOND } from '../../model/time';
import type { OverridePeriod } from '../../store/overrides/periods';
import type { Finding, LiveEvidence, Slice } from './evidence';

// A server's clock can be this far behind before its spans are corrected, and a process takes a moment to hear of an end.
export const REFUSALS_SPREAD = { beforeMs: 90 * SECOND, afterMs: 15 * SECOND };
// Once calls run again, the rules get this long to see how they fare.
const TRIAL_MS = MINUTE;

const isOpening = ({ circuit }: OverridePeriod): boolean => circuit === 'open';

/** The slices without the refusals of those times. The periods must be those that bear on the slices' scope. */
export function withoutRefusals(
  slices: readonly Slice[],
  periods: readonly OverridePeriod[],
): readonly Slice[] {
  const opened = periods.filter(isOpening);
  if (opened.length === 0) return slices;
  const { beforeMs, afterMs } = REFUSALS_SPREAD;
  return slices.map((slice) => {
    const { rejected, calls, bad } = slice;
    return rejected > 0 &&
      opened.some(({ from, to }) => slice.to > from - beforeMs && slice.from < to + afterMs)
      ? { ...slice, rejected: 0, calls: calls - rejected, bad: bad - rejected }
      : slice;
  });
}

/** The circuits that are open by hand, or were until a moment ago. */
export const openedByHand = (live: LiveEvidence | undefined, now: number): OverridePeriod[] =>
  live?.overrides?.filter((period) => isOpening(period) && period.to + TRIAL_MS > now) ?? [];

const bearsOn = ({ tool }: OverridePeriod, finding: Finding): boolean =>
  tool === null || (finding.tool ?? tool) === tool;

/** What a rule has made of an open finding, less any recovery that a circuit opened by hand could account for. */
export function withoutFalseRecovery(
  next: Finding,
  open: Finding,
  live: LiveEvidence | undefined,
  now: number,
): Finding {
  if (next.healthySince === undefined || next.cutShort === 'rule_changed') return next;
  const ends = (live?.overrides ?? []).flatMap((period) =>
    isOpening(period) && bearsOn(period, open) ? period.to : [],
  );
  const endedAt = Math.max(-Infinity, ...ends);
  if (endedAt + TRIAL_MS > now) return { ...open, healthySince: undefined };
  return endedAt > next.healthySince ? { ...next, healthySince: endedAt } : next;
}
