import { groupBy, idsOf } from '../../model/collections';
import type { Db } from '../db/database';
import type { InstanceRow } from '../db/schema';
import { readOpenJobs } from '../jobs/list-jobs';
import type { JobView } from '../jobs/view';
import { type ProbeState, probeStateOf } from '../probes/probe-state';
import { readProbeRows } from '../probes/results';
import type { ServerRow } from '../servers/find-server';
import { readInstances, readGoneServers } from '../servers/instances';
import { type Circuit, circuitsByTool, circuitsOf, type ToolCircuits } from './circuits';
import { type RunningCall, runningOn } from './running';

/** How a server stands now, by its heartbeats, its open jobs and its probe. */
export interface LiveState {
  instances: InstanceRow[];
  instanceCircuits: Circuit[];
  circuits: ToolCircuits[];
  running: RunningCall[];
  jobs: JobView[];
  liveInstances: number;
  /** Some instance's heartbeat is on time. One that has just died still counts as live for a while. */
  reporting: boolean;
  /** When a long-lived server that vanished last reported. */
  silentSince: number | null;
  /** Set if the server has a probe. */
  probe?: ProbeState;
  /** When the last instance of a long-lived server ended cleanly, if that was in the last half hour. */
  stoppedAt: number | null;
}

const LATE_MS = 5_000;

const keyOf = (work: { environment: string; server: string }): string =>
  `${work.environment}\n${work.server}`;

export async function readLiveStates(
  db: Db,
  servers: readonly ServerRow[],
  now: number,
): Promise<(server: ServerRow) => LiveState> {
  const all = await readInstances(db, idsOf(servers), now);
  const [{ calls }, jobs, gone, probes] = await Promise.all([
    runningOn(db, servers, all, now, 'suspects'),
    readOpenJobs(db, servers, all, now),
    readGoneServers(db, now),
    readProbeRows(db, idsOf(servers)),
  ]);
  const instancesOf = groupBy(all, (instance) => instance.serverId);
  const [runningOf, jobsOf] = [groupBy(calls, keyOf), groupBy(jobs, keyOf)];

  return ({ id, name, environment }) => {
    const withCallers = instancesOf.get(id) ?? [];
    const instances = withCallers.filter(({ caller }) => caller === null);
    const instanceCircuits = circuitsOf(withCallers, environment);
    const liveInstances = instances.filter((instance) => instance.phase !== 'silent').length;
    const last = liveInstances === 0 ? gone.get(id) : undefined;
    return {
      instances,
      instanceCircuits,
      circuits: circuitsByTool(instanceCircuits, withCallers),
      running: runningOf.get(keyOf({ environment, server: name })) ?? [],
      jobs: jobsOf.get(keyOf({ environment, server: name })) ?? [],
      liveInstances,
      reporting: instances.some(({ arrivedAt, intervalMs }) => now - arrivedAt <= intervalMs + LATE_MS),
      probe: probeStateOf(probes.get(id), now),
      silentSince: last && !last.hasStopped ? last.at : null,
      stoppedAt: last?.hasStopped ? last.at : null,
    };
  };
}
