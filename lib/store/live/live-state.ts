import { groupBy, idsOf } from '../../model/collections';
import { MINUTE } from '../../model/time';
import type { Db } from '../db/database';
import { readOpenJobs } from '../jobs/open-jobs';
import type { JobView } from '../jobs/view';
import { asObeyedNow, type OverridePeriod, readOverridePeriods } from '../overrides/periods';
import { type ProbeState, probeStateOf } from '../probes/probe-state';
import { readProbeRows } from '../probes/results';
import type { ServerRow } from '../servers/find-server';
import { readGoneServers, readWorkingInstances } from '../servers/instances';
import { type CircuitCount, circuitsByTool, type ToolCircuits } from './circuits';
import { countCircuits } from './count-circuits';
import { countInstances, type InstanceCount, sumOfCounts } from './instance-counts';
import { type RunningCall, runningOn, unlistedOn } from './running';

// A status looks back five minutes.
const OVERRIDES_KEPT_MS = 6 * MINUTE;

/** How a server stands now, by its heartbeats, its open jobs and its probe. */
export interface LiveState {
  circuits: ToolCircuits[];
  running: RunningCall[];
  jobs: JobView[];
  liveInstances: number;
  /** Some instance's heartbeat is on time. One that has just died still counts as live for a while. */
  reporting: boolean;
  /** The newest heartbeat of the instances that are neither stdio nor serverless. */
  lastingHeardAt: number | null;
  /** When a long-lived server that vanished last reported. */
  silentSince: number | null;
  /** Set if the server has a probe. */
  probe?: ProbeState;
  /** Set if an override is in force, or was in the last minutes. */
  overrides?: OverridePeriod[];
  /** When the last instance of a long-lived server ended cleanly, if that was in the last half hour. */
  stoppedAt: number | null;
  /** These are whole, where `running` and `jobs` can be cut. Rules need none of them. */
  counts: { instances: InstanceCount[]; circuits: CircuitCount[]; runningCalls: number; openJobs: number };
}

const keyOf = (work: { environment: string; server: string }): string =>
  `${work.environment}\n${work.server}`;

const isLive = ({ caller, isSilent }: InstanceCount): boolean => caller === null && !isSilent;

export async function readLiveStates(
  db: Db,
  servers: readonly ServerRow[],
  now: number,
): Promise<(server: ServerRow) => LiveState> {
  const serverIds = idsOf(servers);
  const [counts, working] = await Promise.all([
    countInstances(db, serverIds, now),
    readWorkingInstances(db, serverIds),
  ]);
  const countsOf = groupBy(counts, ({ serverId }) => serverId);
  const withoutInstances = servers.filter(({ id, reports }) => reports && !countsOf.get(id)?.some(isLive));
  const [{ calls }, open, circuitsOf, gone, probes, periods] = await Promise.all([
    runningOn(db, servers, working, now, 'suspects'),
    readOpenJobs(db, servers, working, now),
    countCircuits(db, counts, now),
    readGoneServers(db, idsOf(withoutInstances), now),
    readProbeRows(db, serverIds),
    readOverridePeriods(db, serverIds, now - OVERRIDES_KEPT_MS),
  ]);
  const periodsOf = groupBy(await asObeyedNow(db, periods, now), ({ serverId }) => serverId);
  const [runningOf, jobsOf] = [groupBy(calls, keyOf), groupBy(open.jobs, keyOf)];
  const workingOf = groupBy(working, ({ serverId }) => serverId);

  return ({ id, name, environment }) => {
    const key = keyOf({ environment, server: name });
    const [withCallers, circuits, running] = [
      countsOf.get(id) ?? [],
      circuitsOf.get(id) ?? [],
      runningOf.get(key) ?? [],
    ];
    const instances = withCallers.filter(({ caller }) => caller === null);
    const last = gone.get(id);
    return {
      circuits: circuits.length > 0 ? circuitsByTool(circuits, withCallers) : [],
      running,
      jobs: jobsOf.get(key) ?? [],
      liveInstances: sumOfCounts(instances.filter(isLive)),
      reporting: instances.some(({ reporting }) => reporting),
      lastingHeardAt: Math.max(0, ...instances.map(({ lastingHeardAt }) => lastingHeardAt ?? 0)) || null,
      probe: probeStateOf(probes.get(id), now),
      overrides: periodsOf.get(id),
      silentSince: last && !last.hasStopped ? last.at : null,
      stoppedAt: last?.hasStopped ? last.at : null,
      counts: {
        instances,
        circuits,
        runningCalls: running.filter(({ wait }) => !wait).length + unlistedOn(workingOf.get(id) ?? []),
        openJobs: open.counts.get(id) ?? 0,
      },
    };
  };
}
