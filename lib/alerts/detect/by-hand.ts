/** A circuit that was opened by hand says nothing of its tool: its refusals are no failures, and their quiet is no recovery. */
import { MINUTE, SECOND } from '../../model/time';
import type { OverridePeriod } from '../../store/overrides/periods';
import type { Finding, LiveEvidence, Slice } from './evidence';

// A server's clock can be this far behind before its spans are corrected, and a process takes a moment to hear of an end.
export const REFUSALS_SPREAD = { beforeMs: 90 * SECOND, afterMs: 15 * SECOND };
// Once calls run again, the rules get this long to see how they fare.
const TRIAL_MS = MINUTE;
const GIVE_UP_MS = 10 * MINUTE;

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

/** Trouble that names no tool may be the refused tool's, unless it began when that was already out of use. */
function bearsOn({ tool, from }: OverridePeriod, finding: Finding): boolean {
  if (finding.scope.kind === 'method') return false;
  if (tool === null) return true;
  return finding.tool === null ? finding.since <= from + REFUSALS_SPREAD.afterMs : finding.tool === tool;
}

/**
 * When the circuits ended, or will end, that can account for a silence. Agents that are told to do without a tool often
 * drop the whole task, but calls that went on for a while did not depend on it.
 */
export const silenceExcusedUntil = (live: LiveEvidence | undefined, lastCallAt: number): number =>
  Math.max(
    0,
    ...(live?.overrides ?? []).flatMap((period) =>
      isOpening(period) && (period.tool === null || lastCallAt < period.from + GIVE_UP_MS) ? period.to : [],
    ),
  );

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
