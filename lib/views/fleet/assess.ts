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
import { checksByServer } from '../../alerts/state/checks';
import { headlineOf } from '../../alerts/state/judge';
import { readAlerts } from '../../alerts/state/store-alerts';
import { each, maybeText, maybeTime, number, object, text, time } from '../../model/shapes';
import { badIn, callsIn } from '../../model/stats';
import type { Tally } from '../../model/tally';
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
import { readUsualCalls, type Usuals } from './read-usual';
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
  recent: object({
    ...each(number, 'calls', 'bad'),
    from: time,
  }).describe("The range's last five minutes, which the status is about."),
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
): Promise<{ assessments: Assessment[]; recent: Recent; usual: Usuals }> {
  const serverIds = servers.map((server) => server.id);
  const isLive = range.to > now - MINUTE;
  const end = Math.min(range.to, now);
  const [recent, usual, liveOf, settings, profileOf, firing] = await Promise.all([
    readRecent(db, remember, serverIds, range, now),
    readUsualCalls(db, remember, serverIds, end, now),
    readLiveStates(db, servers, now),
    readRuleSettings(db, config),
    readProfiles(db, config),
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
  const checksOf = checksByServer(settings);
  const recentFrom = iso(recent.from);
  const recentOf = (tally: Tally): Condition['recent'] => ({
    calls: callsIn(tally),
    bad: badIn(tally),
    from: recentFrom,
  });
  const sharedOf = sharedFindings(firing);

  const assessments = servers.map((server) => {
    const live = liveOf(server);
    const { version, lastSeenAt, syntheticUntil, clockBehindMs, clockBehindAt } = server;
    const own = alertOf.get(server.id);
    const alert = own
      ? { id: own.id, rule: own.rule, severity: own.severity, summary: headlineOf(own.findings).summary }
      : null;
    const calls = recent.callsOf(server.id);
    const { slices, endedJobs } = calls;
    const [usualCalls, seenLive] = [usual.of(server.id), isLive ? live : NO_LIVE_STATE];
    const alerted = [...(own?.findings ?? []), ...sharedOf(server)];
    const { findings, stuck } = signalsOf(
      { usual: usualCalls, live: seenLive, endedJobs, slices, alerted, isLive },
      checksOf(server),
      end,
    );
    const { owner, runbook } = profileOf(server);
    const condition: Condition = {
      version,
      owner,
      runbook,
      // The keys are spelt out, since spreading several objects is slow over a whole fleet.
      status: statusOf({
        recent: calls.recent,
        latest: calls.latest,
        content: calls.content,
        endedJobs,
        usual: usualCalls,
        live: seenLive,
        findings,
        stuck,
        alert,
        unseenForMs: isLive && lastSeenAt !== null ? now - lastSeenAt : null,
        clockBehindMs: isLive && (clockBehindAt ?? 0) > now - CLOCK_SHOWN_MS ? clockBehindMs : null,
        now,
      }),
      alert,
      recent: recentOf(calls.recent.tally),
      toolCircuits: live.circuits,
      liveInstances: live.liveInstances,
      runningCalls: live.counts.runningCalls,
      openJobs: live.counts.openJobs,
      lastSeenAt: lastSeenAt === null ? null : iso(lastSeenAt),
      syntheticUntil: syntheticUntil === null ? null : iso(syntheticUntil),
    };
    return { server, condition, live };
  });
  return { assessments, recent, usual };
}
