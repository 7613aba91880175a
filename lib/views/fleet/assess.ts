import { and, eq, gte, lt, or } from 'drizzle-orm';
import { z } from 'zod';
import { CONNECT } from '../../../protocol/conventions';
import { SEVERITIES } from '../../alerts/detect/severity';
import { RULE_NAMES } from '../../alerts/rules';
import { headlineOf } from '../../alerts/state/judge';
import { readAlerts } from '../../alerts/state/store-alerts';
import { formatAge } from '../../model/format';
import { groupBy } from '../../model/collections';
import { each, maybeText, maybeTime, number, object, text } from '../../model/shapes';
import { badIn } from '../../model/stats';
import { addTally, ALL_TOOLS, emptyTally, type Tally } from '../../model/tally';
import { DAY, floorTo, HOUR, iso, MINUTE, type Range, SECOND } from '../../model/time';
import { alerts } from '../../store/db/alert-schema';
import { isAmong } from '../../store/db/bulk';
import type { Db } from '../../store/db/database';
import { type InstanceRow, series } from '../../store/db/schema';
import { type Circuit, toolCircuitsSchema } from '../../store/live/circuits';
import { readLiveStates } from '../../store/live/live-state';
import { finestWidth, widen } from '../../store/rollups/grains';
import { readTallies } from '../../store/rollups/read';
import { isFiring } from '../../store/servers/end-alerts';
import type { ServerRow } from '../../store/servers/find-server';
import { readEndedJobs } from './recent-jobs';
import { type RecentCalls, type StatusInputs, statusOf, statusSchema } from './status';

const RECENT_MS = 5 * MINUTE;
// The usual figures end this long before the range does, so that an incident's start does not count as usual.
const USUAL_ENDS_BEFORE_MS = 20 * MINUTE;

const NO_LIVE_STATE = {
  circuits: [],
  running: [],
  jobs: [],
  liveInstances: 0,
  silentForMs: null,
  unseenForMs: null,
};

/** What the fleet page and the server page both say about a server, beside its figures. */
export const conditionSchema = object({
  version: maybeText,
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
  usual: Tally;
  circuits: Circuit[];
  instances: InstanceRow[];
}

export async function readServerTallies(
  db: Db,
  serverIds: number[],
  range: Range,
): Promise<(serverId: number) => Tally> {
  const rows = await readTallies(db, { serverIds, seriesIds: [ALL_TOOLS], range });
  const tallies = new Map(rows.map((row) => [row.serverId, row.tally]));
  return (serverId) => tallies.get(serverId) ?? emptyTally();
}

function usualBefore(time: number, now: number): Range {
  const end = time - USUAL_ENDS_BEFORE_MS;
  return { from: floorTo(end - DAY, DAY), to: floorTo(end, Math.max(HOUR, finestWidth(end, now))) };
}

/** The calls of the range's last five minutes, of its last two rollups, and of its last one. */
async function readRecentCalls(
  db: Db,
  serverIds: number[],
  range: Range,
  now: number,
): Promise<(serverId: number) => Pick<StatusInputs, 'recent' | 'latest'>> {
  const end = Math.min(range.to, now);
  const start = Math.max(range.from, end - RECENT_MS);
  const step = finestWidth(start, now);
  const from = floorTo(start, step);
  const rows = await readTallies(db, {
    serverIds,
    seriesIds: [ALL_TOOLS],
    range: { from, to: range.to },
    step,
  });
  const rowsOf = groupBy(rows, (row) => row.serverId);
  const last = floorTo(end - 1, step);

  return (serverId) => {
    const since = (time: number): RecentCalls => ({
      tally: (rowsOf.get(serverId) ?? []).reduce(
        (sum, { at, tally }) => (at >= time ? addTally(sum, tally) : sum),
        emptyTally(),
      ),
      length: formatAge(Math.max(SECOND, end - time)),
    });
    return { recent: since(from), latest: [last - step, last].filter((time) => time > from).map(since) };
  };
}

const recentPartOf = ({ from, to }: Range, now: number): Range =>
  widen({ from: Math.max(from, Math.min(to, now) - RECENT_MS), to }, now);

/** How often callers failed to connect in the range's last five minutes, by server. */
async function readConnectFailures(
  db: Db,
  serverIds: number[],
  range: Range,
  now: number,
): Promise<Map<number, number>> {
  const own = await db
    .select({ id: series.id, serverId: series.serverId })
    .from(series)
    .where(and(isAmong(series.serverId, serverIds), eq(series.kind, 'method'), eq(series.name, CONNECT)));
  const rows = await readTallies(db, {
    serverIds: own.map(({ serverId }) => serverId),
    seriesIds: own.map(({ id }) => id),
    range: recentPartOf(range, now),
  });
  return new Map(rows.map(({ serverId, tally }) => [serverId, badIn(tally)]));
}

/** Gives each server its status. For a range in the past, only calls and alerts count, since live state is about now. */
export async function assess(
  db: Db,
  servers: readonly ServerRow[],
  range: Range,
  now: number,
): Promise<Assessment[]> {
  const serverIds = servers.map((server) => server.id);
  const isLive = range.to > now - MINUTE;
  const [endedJobsOf, connectFailures, recentCallsOf, usual, liveOf, firing] = await Promise.all([
    readEndedJobs(db, serverIds, recentPartOf(range, now)),
    readConnectFailures(db, serverIds, range, now),
    readRecentCalls(db, serverIds, range, now),
    readServerTallies(db, serverIds, usualBefore(Math.min(range.to, now), now)),
    readLiveStates(db, servers, now),
    readAlerts(
      db,
      and(
        isAmong(alerts.serverId, serverIds),
        isLive
          ? isFiring
          : and(lt(alerts.firedAt, range.to), or(isFiring, gte(alerts.resolvedAt, range.from))),
      ),
    ),
  ]);
  const alertOf = new Map(firing.map(({ alert }) => [alert.serverId, alert]));

  return servers.map((server) => {
    const live = liveOf(server);
    const { version, lastSeenAt, syntheticUntil } = server;
    const own = alertOf.get(server.id);
    const alert = own
      ? { id: own.id, rule: own.rule, severity: own.severity, summary: headlineOf(own.findings).summary }
      : null;
    const present = {
      ...live,
      silentForMs: live.silentSince === null ? null : now - live.silentSince,
      unseenForMs: lastSeenAt === null ? null : now - lastSeenAt,
    };
    const condition: Condition = {
      version,
      status: statusOf({
        ...recentCallsOf(server.id),
        usual: usual(server.id),
        endedJobs: endedJobsOf(server.id),
        connectFailures: connectFailures.get(server.id) ?? 0,
        alert,
        ...(isLive ? present : NO_LIVE_STATE),
      }),
      alert,
      toolCircuits: live.circuits,
      liveInstances: live.liveInstances,
      runningCalls: live.running.filter((call) => !call.wait).length,
      openJobs: live.jobs.length,
      lastSeenAt: lastSeenAt === null ? null : iso(lastSeenAt),
      syntheticUntil: syntheticUntil === null ? null : iso(syntheticUntil),
    };
    return {
      server,
      condition,
      usual: usual(server.id),
      circuits: live.instanceCircuits,
      instances: live.instances,
    };
  });
}
