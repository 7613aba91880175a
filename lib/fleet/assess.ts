import type { Db } from '../db/database';
import type { InstanceRow } from '../db/schema';
import { formatAge } from '../format';
import { groupBy } from '../group-by';
import { readOpenJobs } from '../jobs/list-jobs';
import { type Circuit, circuitsByTool, circuitsOf, type ToolCircuits } from '../live/circuits';
import { readInstances, readSilentServers } from '../live/instances';
import { runningOn } from '../live/running';
import { finestWidth } from '../rollups/grains';
import { readTallies } from '../rollups/read';
import { addTally, ALL_TOOLS, emptyTally, type Tally } from '../rollups/tally';
import { DAY, floorTo, HOUR, iso, MINUTE, type Range, SECOND } from '../time';
import type { ServerRow } from './find-server';
import { type Evidence, type Status, statusOf, type Window } from './status';

const RECENT_MS = 5 * MINUTE;
// Keeps the start of an incident out of what is usual.
const USUAL_ENDS_BEFORE_MS = 20 * MINUTE;

/** What the fleet page and the server page both say about a server, beside its figures. */
export interface Condition {
  version: string | null;
  status: Status;
  toolCircuits: ToolCircuits[];
  liveInstances: number;
  /** Without waits, which stand for their jobs. */
  runningCalls: number;
  openJobs: number;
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

function usualBefore(time: number, now: number): Range {
  const end = time - USUAL_ENDS_BEFORE_MS;
  return { from: floorTo(end - DAY, DAY), to: floorTo(end, Math.max(HOUR, finestWidth(end, now))) };
}

/** The range's last five minutes, widened, with its last two rollups and its last one apart. */
async function readEndings(
  db: Db,
  serverIds: number[],
  range: Range,
  now: number,
): Promise<(serverId: number) => Pick<Evidence, 'recent' | 'latest'>> {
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
    const since = (time: number): Window => ({
      tally: (rowsOf.get(serverId) ?? []).reduce(
        (sum, { at, tally }) => (at >= time ? addTally(sum, tally) : sum),
        emptyTally(),
      ),
      length: formatAge(Math.max(SECOND, end - time)),
    });
    return { recent: since(from), latest: [last - step, last].filter((time) => time > from).map(since) };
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
  const [endings, usual, allInstances, silent] = await Promise.all([
    readEndings(db, serverIds, range, now),
    readServerTallies(db, serverIds, usualBefore(Math.min(range.to, now), now)),
    readInstances(db, serverIds, now),
    readSilentServers(db),
  ]);
  const instancesOf = groupBy(allInstances, (instance) => instance.serverId);
  const { calls } = await runningOn(db, servers, allInstances, now, 'suspects');
  const openJobs = await readOpenJobs(db, servers, allInstances, now);
  const jobsOf = groupBy(openJobs, (job) => `${job.environment}\n${job.server}`);
  const runningOf = groupBy(calls, (call) => `${call.environment}\n${call.server}`);
  const isLive = range.to > now - MINUTE;

  return servers.map((server) => {
    const instances = instancesOf.get(server.id) ?? [];
    const circuits = circuitsOf(instances, server.environment);
    const toolCircuits = circuitsByTool(circuits, instances.length);
    const running = runningOf.get(`${server.environment}\n${server.name}`) ?? [];
    const jobs = jobsOf.get(`${server.environment}\n${server.name}`) ?? [];
    const liveInstances = instances.filter((instance) => instance.phase !== 'silent').length;
    const silentSince = liveInstances === 0 ? silent.get(server.id) : undefined;
    const { version, lastSeenAt, syntheticUntil } = server;
    const status = statusOf({
      ...endings(server.id),
      usual: usual(server.id),
      circuits: isLive ? toolCircuits : [],
      running: isLive ? running : [],
      jobs: isLive ? jobs : [],
      liveInstances: isLive ? liveInstances : 0,
      silentForMs: isLive && silentSince !== undefined ? now - silentSince : null,
      unseenForMs: isLive && lastSeenAt !== null ? now - lastSeenAt : null,
    });
    const condition: Condition = {
      version,
      status,
      toolCircuits,
      liveInstances,
      runningCalls: running.filter((call) => !call.wait).length,
      openJobs: jobs.length,
      lastSeenAt: lastSeenAt === null ? null : iso(lastSeenAt),
      syntheticUntil: syntheticUntil === null ? null : iso(syntheticUntil),
    };
    return { server, condition, circuits, instances };
  });
}
