import { OUTCOMES } from '../../../protocol/conventions';
import { type Frame, frameOf } from '../../model/frame';
import { BAD_OUTCOMES, figuresOf, type Stats } from '../../model/stats';
import { ALL_TOOLS } from '../../model/tally';
import type { Range } from '../../model/time';
import type { Db } from '../../store/db/database';
import { stepFor, stepsIn, widen } from '../../store/rollups/grains';
import { readRollups } from '../../store/rollups/read';
import { readServers } from '../../store/servers/find-server';
import { countsOfLastDay, type IngestCounts } from '../status/describe-status';
import { assess, type Condition, readServerTallies } from './assess';
import { worstFirst } from './status';
import { waitingLostMs } from './waiting-lost';

const SPARKLINE = { sums: { calls: OUTCOMES, bad: BAD_OUTCOMES }, histograms: [] };
const SPARKLINE_POINTS = 30;

export interface Sparkline {
  calls: number[];
  bad: number[];
}

export interface FleetServer extends Stats, Condition {
  waitingLostMs: number;
  sparkline: Sparkline;
}

export interface Fleet extends Frame {
  servers: FleetServer[];
  /** Every environment, whichever was asked for. */
  environments: string[];
  sparklineStepMs: number;
  /** Spans of the last 24 hours. */
  ingest: IngestCounts;
}

export async function listServers(
  db: Db,
  query: { range: Range; environment?: string },
  now: number,
): Promise<Fleet> {
  const range = widen(query.range, now);
  const step = stepFor(range, SPARKLINE_POINTS, now);
  const all = await readServers(db);
  const servers = all.filter(({ environment }) => environment === (query.environment ?? environment));
  const serverIds = servers.map((server) => server.id);
  const [totals, points, assessments, ingest] = await Promise.all([
    readServerTallies(db, serverIds, range),
    readRollups(db, { serverIds, seriesIds: [ALL_TOOLS], range, step }, SPARKLINE),
    assess(db, servers, range, now),
    countsOfLastDay(db, now),
  ]);

  const steps = stepsIn(range, step);
  const pointsOf = new Map(points.map(({ serverId, rollups }) => [serverId, rollups]));
  const rows = assessments.map(({ server: { id, name, environment }, condition, usual }): FleetServer => {
    const sparkline = { calls: steps.map(() => 0), bad: steps.map(() => 0) };
    for (const { at, calls, bad } of pointsOf.get(id) ?? []) {
      sparkline.calls[steps.indexOf(at)] = calls;
      sparkline.bad[steps.indexOf(at)] = bad;
    }
    return {
      name,
      environment,
      ...figuresOf(totals(id)),
      ...condition,
      waitingLostMs: waitingLostMs(totals(id), usual),
      sparkline,
    };
  });
  return {
    ...frameOf(range, now),
    servers: rows.toSorted(worstFirst),
    environments: [...new Set(all.map((server) => server.environment))].toSorted(),
    sparklineStepMs: step,
    ingest,
  };
}
