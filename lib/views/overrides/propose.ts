/** The override that an incident's calls speak for, if they speak for any. */
import { z } from 'zod';
import { HAND_CIRCUITS, type OverrideSettings } from '../../../protocol/overrides';
import { roundUp } from '../../advice/round';
import { isOpen } from '../../alerts/detect/evidence';
import type { Alert } from '../../alerts/state/alert';
import { headlineOf } from '../../alerts/state/judge';
import { formatCount, formatDuration, plural } from '../../model/format';
import { quantileOf, size } from '../../model/histogram';
import { named, number, object, text, time } from '../../model/shapes';
import { attemptsIn, MIN_SAMPLES, timeoutsIn } from '../../model/stats';
import { ALL_TOOLS, type Tally } from '../../model/tally';
import { HOUR, iso, MINUTE } from '../../model/time';
import type { Db } from '../../store/db/database';
import { findTool } from '../../store/overrides/change-overrides';
import { readObedience } from '../../store/overrides/obedience';
import { readOverridesIn } from '../../store/overrides/read-overrides';
import { widen } from '../../store/rollups/grains';
import { effectOf } from './effect';
import { readCalls, underBounds } from './preview';

const RECENT_MS = 5 * MINUTE;
const LEAST = { calls: 10, timeouts: 5 };
// An open circuit refuses good calls too, so it takes this share of failures, or of timeouts, which cost more.
const OPEN = { failed: 0.8, timedOut: 0.5 };
const SHORTEN = { timesP99: 1.5, leastMs: 250, mostOfWait: 0.75, mostCut: 0.01 };
const LENGTHEN = { finishedAnyway: 0.8, timesP95: 1.25 };

export const proposalSchema = named(
  'Proposal',
  object({
    tool: text.optional(),
    timeoutMs: number.optional(),
    circuit: z.enum(HAND_CIRCUITS).optional(),
    why: text,
    from: time.describe('It rests on the calls since this time.'),
  }),
);
export type Proposal = z.infer<typeof proposalSchema>;

type Suggestion = OverrideSettings & { why: string };

function lengthen(recent: Tally): Suggestion | undefined {
  const [timeouts, finished] = [recent.timeout, size(recent.ranOn)];
  // A longer deadline is no use to callers who leave by themselves.
  if (timeouts < LEAST.timeouts || timeouts < recent.client_timeout) return undefined;
  if (finished < LENGTHEN.finishedAnyway * timeoutsIn(recent)) return undefined;
  const timeoutMs = Math.ceil(roundUp(LENGTHEN.timesP95 * quantileOf(recent.ranOn, 0.95)!));
  const { rescued } = effectOf(recent, { timeoutMs });
  const why = `${formatCount(rescued)} of the ${plural(timeoutsIn(recent), 'call')} that timed out went on to finish within ${formatDuration(timeoutMs)}`;
  return rescued >= LEAST.timeouts ? { timeoutMs, why } : undefined;
}

function open(recent: Tally): Suggestion | undefined {
  const [ran, timeouts] = [attemptsIn(recent) - recent.cancelled, timeoutsIn(recent)];
  const failed = timeouts + recent.error;
  if (ran < LEAST.calls || (failed < OPEN.failed * ran && timeouts < OPEN.timedOut * ran)) return undefined;
  const why = `${formatCount(failed)} of ${plural(ran, 'call')} failed or timed out, so agents would do better to plan without it`;
  return { circuit: 'open', why };
}

function shorten(recent: Tally, hour: Tally): Suggestion | undefined {
  if (size(recent.timedOut) < LEAST.timeouts || size(hour.finished) < MIN_SAMPLES) return undefined;
  const [p99, waitMs] = [quantileOf(hour.finished, 0.99)!, quantileOf(recent.timedOut, 0.5)!];
  const timeoutMs = Math.ceil(roundUp(Math.max(SHORTEN.leastMs, SHORTEN.timesP99 * p99)));
  if (timeoutMs > SHORTEN.mostOfWait * waitMs) return undefined;
  // If the calls that succeed have slowed down too, it would cut them off. One alone can be chance.
  if (effectOf(recent, { timeoutMs }).cut > Math.max(1, SHORTEN.mostCut * recent.ok)) return undefined;
  const why = `${plural(size(recent.timedOut), 'call')} waited about ${formatDuration(waitMs)} to time out, while 99% of those that succeed take under ${formatDuration(p99)}`;
  return { timeoutMs, why };
}

/** `hour` holds `recent`. The one that costs callers least comes first. A whole server's tools need different timeouts. */
export function suggestionsFor(recent: Tally, hour: Tally, isOneTool: boolean): Suggestion[] {
  const all = isOneTool ? [lengthen(recent), open(recent), shorten(recent, hour)] : [open(recent)];
  return all.filter((one) => one !== undefined);
}

export async function proposeOverride(db: Db, alert: Alert, now: number): Promise<Proposal | null> {
  const findings = alert.findings.filter(
    (finding) => isOpen(finding) && ['server', 'tool'].includes(finding.scope.kind),
  );
  if (alert.resolvedAt !== null || findings.length === 0) return null;
  const { serverId } = alert;
  const name = headlineOf(findings).tool ?? undefined;
  const tool = name === undefined ? undefined : await findTool(db, serverId, name);
  if (name !== undefined && !tool) return null;
  if ((await readOverridesIn(db, serverId, { from: now, to: now + 1 }, name)).length > 0) return null;
  const from = Math.min(now - 1, Math.max(alert.since, now - RECENT_MS));
  const callsSince = (since: number): Promise<Tally> =>
    readCalls(db, serverId, tool?.id ?? ALL_TOOLS, widen({ from: since, to: now }, now));
  const suggestions = suggestionsFor(await callsSince(from), await callsSince(now - HOUR), !!tool);
  if (suggestions.length === 0) return null;
  const all = (await readObedience(db, [serverId], now))(serverId);
  // On a server that has not opted in, the proposal shows what that would have allowed.
  const isAllowed = (one: Suggestion): boolean => {
    const [most = one] = underBounds(one, name, all);
    return most.timeoutMs === one.timeoutMs && most.circuit === one.circuit;
  };
  const chosen = suggestions.find(isAllowed);
  return chosen ? { ...chosen, tool: name, from: iso(widen({ from, to: now }, now).from) } : null;
}
