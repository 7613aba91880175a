import type { Db } from '../db/database';
import type { InstanceRow } from '../db/schema';
import { formatAge } from '../format';
import { groupBy } from '../group-by';
import { type Circuit, circuitsByTool, circuitsOf, type ToolCircuits } from '../live/circuits';
import { readInstances, readSilentServers } from '../live/instances';
import { runningOn } from '../live/running';
import { finestWidth } from '../rollups/grains';
import { readTallies } from '../rollups/read';
import { ALL_TOOLS, emptyTally, type Tally } from '../rollups/tally';
import { DAY, floorTo, HOUR, iso, MINUTE, type Range } from '../time';
import type { ServerRow } from './find-server';
import { type Status, statusOf } from './status';

const RECENT_MS = 5 * MINUTE;
// Keeps the start of an incident out of what is usual.
const USUAL_ENDS_BEFORE_MS = 15 * MINUTE;

/** What the fleet page and the server page both say about a server, beside its figures. */
export interface Condition {
  version: string | null;
  status: Status;
  toolCircuits: ToolCircuits[];
  liveInstances: number;
  runningCalls: number;
  lastSeenAt: string | null;
  /** Up to here, the history is made up. */
  syntheticUntil: string | null;
}

export interface Assessment {
  server: ServerRow;
  condition: Condition;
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

function windowsOf(range: Range, now: number): { recent: Range; window: string; usual: Range } {
  const end = Math.min(range.to, now);
  const start = Math.max(range.from, end - RECENT_MS);
  const from = floorTo(start, finestWidth(start, now));
  const length = end - from <= RECENT_MS + MINUTE ? Math.min(RECENT_MS, range.to - from) : end - from;
  const usualEnd = from - USUAL_ENDS_BEFORE_MS;
  return {
    recent: { from, to: range.to },
    window: length < 2 * MINUTE ? '1 min' : formatAge(length),
    usual: {
      from: floorTo(usualEnd - DAY, DAY),
      to: floorTo(usualEnd, Math.max(HOUR, finestWidth(usualEnd, now))),
    },
  };
}

/** The status of a range that has ended rests on its calls alone: live state says nothing about then. */
export async function assess(
  db: Db,
  servers: readonly ServerRow[],
  range: Range,
  now: number,
): Promise<Assessment[]> {
  const serverIds = servers.map((server) => server.id);
  const windows = windowsOf(range, now);
  const [recent, usual, allInstances, silent] = await Promise.all([
    readServerTallies(db, serverIds, windows.recent),
    readServerTallies(db, serverIds, windows.usual),
    readInstances(db, serverIds, now),
    readSilentServers(db),
  ]);
  const instancesOf = groupBy(allInstances, (instance) => instance.serverId);
  const { calls } = await runningOn(db, servers, allInstances, now);
  const runningOf = groupBy(calls, (call) => `${call.environment}\n${call.server}`);
  const isLive = range.to > now - MINUTE;

  return servers.map((server) => {
    const instances = instancesOf.get(server.id) ?? [];
    const circuits = circuitsOf(instances, server.environment);
    const toolCircuits = circuitsByTool(circuits, instances.length);
    const running = runningOf.get(`${server.environment}\n${server.name}`) ?? [];
    const liveInstances = instances.filter((instance) => instance.phase !== 'silent').length;
    const silentSince = liveInstances === 0 ? silent.get(server.id) : undefined;
    const { version, lastSeenAt, syntheticUntil } = server;
    const status = statusOf({
      recent: recent(server.id),
      usual: usual(server.id),
      window: windows.window,
      circuits: isLive ? toolCircuits : [],
      running: isLive ? running : [],
      liveInstances: isLive ? liveInstances : 0,
      silentForMs: isLive && silentSince !== undefined ? now - silentSince : null,
      unseenForMs: isLive && lastSeenAt !== null ? now - lastSeenAt : null,
    });
    const condition: Condition = {
      version,
      status,
      toolCircuits,
      liveInstances,
      runningCalls: running.length,
      lastSeenAt: lastSeenAt === null ? null : iso(lastSeenAt),
      syntheticUntil: syntheticUntil === null ? null : iso(syntheticUntil),
    };
    return { server, condition, circuits, instances };
  });
}
