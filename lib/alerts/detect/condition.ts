/** The life of a finding whose rule only says how things stand now, such as an open circuit. */
import { MINUTE } from '../../model/time';
import { earlierStart } from './edges';
import { type Finding, isOpen, type Round, type Scope } from './evidence';

const HEALTHY_FOR_MS = MINUTE;
// Trouble that returns soon must stay away for longer, or a flapping server would page on every cycle.
const RELAPSE = { withinMs: 30 * MINUTE, healthyForMs: 10 * MINUTE };

/** A reading gives a `severity` only to lower the one that the rule is set to. */
type Trouble = Pick<Finding, 'tool' | 'summary' | 'count' | 'of' | 'since'> &
  Partial<Pick<Finding, 'baseline' | 'objective' | 'scope' | 'servers' | 'severity' | 'slowMs'>>;

/**
 * `unknown` means that the trouble does not show, but neither does health. `gone` means that there is nothing left to
 * watch, and `idle` that no call has come for so long that none is waited for.
 */
export type Reading = Trouble | 'healthy' | 'unknown' | 'gone' | 'idle';

/** A scope is healthy if a call to it has succeeded since the rule last saw the trouble. */
export const healthyIfAnswering = (scope: Scope | undefined, last: Finding | undefined): Reading =>
  last && scope?.slices.some((slice) => slice.ok > 0 && slice.from >= (last.seenAt ?? Infinity))
    ? 'healthy'
    : 'unknown';

/** The finding after this reading, if there is one. Trouble opens it, and lasting health clears it. */
export function followReading(
  reading: Reading,
  identity: Pick<Finding, 'key' | 'rule' | 'severity'>,
  last: Finding | undefined,
  { evidence: { notBefore: resolvedAt }, now }: Round,
): Finding | undefined {
  const open = last && isOpen(last) ? last : undefined;
  if (typeof reading === 'object') {
    return {
      scope: { kind: 'server', name: null },
      baseline: null,
      ...identity,
      ...reading,
      since: earlierStart(open?.since, reading.since, now),
      firedAt: open?.firedAt ?? now,
      seenAt: now,
    };
  }
  if (!open) return undefined;
  if (reading === 'gone') return { ...open, healthySince: now, clearedAt: now, cutShort: 'rule_changed' };
  if (reading === 'idle') return { ...open, healthySince: open.seenAt, clearedAt: now, cutShort: 'no_calls' };
  const neededMs =
    resolvedAt > 0 && open.firedAt - resolvedAt < RELAPSE.withinMs ? RELAPSE.healthyForMs : HEALTHY_FOR_MS;
  const healthySince = reading === 'healthy' ? (open.healthySince ?? now) : undefined;
  return { ...open, healthySince, clearedAt: now - (healthySince ?? now) >= neededMs ? now : undefined };
}
