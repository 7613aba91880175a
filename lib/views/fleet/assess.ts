import { and, gte, lt, or } from 'drizzle-orm';
import { z } from 'zod';
import { isShared } from '../../alerts/absences';
import { NO_LIVE_STATE } from '../../alerts/detect/evidence';
import { SEVERITIES } from '../../alerts/detect/severity';
import { RULE_NAMES } from '../../alerts/rules';
import { ownershipShape } from '../../alerts/servers/ownership';
import { readProfiles } from '../../alerts/servers/profile';
import type { AlertConfig } from '../../alerts/settings/setup';
import { readRuleSettings } from '../../alerts/settings/stored';
import { checksFor } from '../../alerts/state/checks';
import { headlineOf } from '../../alerts/state/judge';
import { readAlerts } from '../../alerts/state/store-alerts';
import { each, maybeText, maybeTime, number, object, text } from '../../model/shapes';
import { iso, MINUTE, type Range } from '../../model/time';
import { alerts } from '../../store/db/alert-schema';
import { isAmong } from '../../store/db/bulk';
import type { Db } from '../../store/db/database';
import { toolCircuitsSchema } from '../../store/live/circuits';
import { type LiveState, readLiveStates } from '../../store/live/live-state';
import type { Remember } from '../../store/rollups/remember';
import { isFiring } from '../../store/servers/end-alerts';
import type { ServerRow } from '../../store/servers/find-server';
import { readRecent, type Recent } from './read-recent';
import { readUsualCalls, type UsualCalls } from './read-usual';
import { sharedFindings, signalsOf } from './signals';
import { statusOf, statusSchema } from './status';

const NO_CONFIG: AlertConfig = { rules: [], channels: [], servers: [] };
const CLOCK_SHOWN_MS = 5 * MINUTE;

/** What the fleet page and the server page both say about a server, beside its figures. */
export const conditionSchema = object({
  version: maybeText,
  ...ownershipShape,
  status: statusSchema,
  alert: object({ ...each(text, 'id', 'summary'), rule: z.enum(RULE_NAMES), severity: z.enum(SEVERITIES) })
    .nullable()
    .describe('The alert that is firing, or in a past range one that fired.'),
  toolCircuits: toolCircuitsSchema.array(),
  ...each(number, 'liveInstances', 'openJobs'),
  runningCalls: number.describe('Without waits for jobs.'),
  lastSeenAt: maybeTime,
  syntheticUntil: maybeTime.describe('Up to here, the history is made up.'),
});
export type Condition = z.infer<typeof conditionSchema>;

interface Assessment {
  server: ServerRow;
  condition: Condition;
  usual: UsualCalls;
  live: LiveState;
}

/**
 * Gives each server its status. For a range in the past, only calls and alerts count, since live state is about now.
 * Only a caller that shows no status may leave out `config`, whose rules bear on it.
 */
export async function assess(
  db: Db,
  remember: Remember,
  servers: readonly ServerRow[],
  range: Range,
  now: number,
  config: AlertConfig = NO_CONFIG,
): Promise<{ assessments: Assessment[]; recent: Recent }> {
  const serverIds = servers.map((server) => server.id);
  const isLive = range.to > now - MINUTE;
  const end = Math.min(range.to, now);
  const [recent, usual, liveOf, settings, firing] = await Promise.all([
    readRecent(db, remember, serverIds, range, now),
    readUsualCalls(db, remember, serverIds, end, now),
    readLiveStates(db, servers, now),
    readRuleSettings(db, config),
    readAlerts(
      db,
      and(
        or(isAmong(alerts.serverId, serverIds), isShared),
        isLive
          ? isFiring
          : and(lt(alerts.firedAt, range.to), or(isFiring, gte(alerts.resolvedAt, range.from))),
      ),
    ),
  ]);
  const alertOf = new Map(firing.map(({ alert }) => [alert.serverId, alert]));
  const profileOf = await readProfiles(db, config);
  const sharedOf = sharedFindings(firing);

  const assessments = servers.map((server) => {
    const live = liveOf(server);
    const { version, lastSeenAt, syntheticUntil, clockBehindMs, clockBehindAt } = server;
    const own = alertOf.get(server.id);
    const alert = own
      ? { id: own.id, rule: own.rule, severity: own.severity, summary: headlineOf(own.findings).summary }
      : null;
    const { slices, ...calls } = recent.callsOf(server.id);
    const seen = { usual: usual(server.id), live: isLive ? live : NO_LIVE_STATE };
    const alerted = [...(own?.findings ?? []), ...sharedOf(server)];
    const { owner, runbook } = profileOf(server);
    const condition: Condition = {
      version,
      owner,
      runbook,
      status: statusOf({
        ...calls,
        ...seen,
        ...signalsOf(
          { ...seen, endedJobs: calls.endedJobs, slices, alerted, isLive },
          checksFor(settings, server),
          end,
        ),
        alert,
        unseenForMs: isLive && lastSeenAt !== null ? now - lastSeenAt : null,
        clockBehindMs: isLive && (clockBehindAt ?? 0) > now - CLOCK_SHOWN_MS ? clockBehindMs : null,
      }),
      alert,
      toolCircuits: live.circuits,
      liveInstances: live.liveInstances,
      runningCalls: live.counts.runningCalls,
      openJobs: live.counts.openJobs,
      lastSeenAt: lastSeenAt === null ? null : iso(lastSeenAt),
      syntheticUntil: syntheticUntil === null ? null : iso(syntheticUntil),
    };
    return { server, condition, usual: seen.usual, live };
  });
  return { assessments, recent };
}
