import type { z } from 'zod';
import { OUTCOMES } from '../../../protocol/conventions';
import type { AlertConfig } from '../../alerts/settings/setup';
import { figuresOf, statsSchema } from '../../model/figures';
import { frame, frameOf } from '../../model/frame';
import { each, named, number, object, text } from '../../model/shapes';
import { BAD_OUTCOMES } from '../../model/stats';
import { ALL_TOOLS } from '../../model/tally';
import type { Range } from '../../model/time';
import type { Db } from '../../store/db/database';
import { stepFor, stepsIn, widen } from '../../store/rollups/grains';
import { readRollups } from '../../store/rollups/read';
import { readServers } from '../../store/servers/find-server';
import { countsOfLastDay, ingestCountsSchema } from '../status/describe-status';
import { assess, conditionSchema, readServerTallies } from './assess';
import { worstFirst } from './status';
import { waitingLostMs } from './waiting-lost';

const SPARKLINE = { sums: { calls: OUTCOMES, bad: BAD_OUTCOMES }, histograms: [] };
const SPARKLINE_POINTS = 30;

const fleetServerSchema = statsSchema.extend({
  ...conditionSchema.shape,
  waitingLostMs: number,
  sparkline: object(each(number.array(), 'calls', 'bad')),
});
export type FleetServer = z.infer<typeof fleetServerSchema>;

export const fleetSchema = named(
  'Fleet',
  object({
    ...frame,
    servers: fleetServerSchema.array(),
    environments: text.array().describe('Every environment, whichever was asked for.'),
    sparklineStepMs: number,
    ingest: ingestCountsSchema.describe('Spans of the last 24 hours.'),
  }),
);
export type Fleet = z.infer<typeof fleetSchema>;

export async function listServers(
  db: Db,
  query: { range: Range; environment?: string },
  now: number,
  config?: AlertConfig,
): Promise<Fleet> {
  const range = widen(query.range, now);
  const step = stepFor(range, SPARKLINE_POINTS, now);
  const all = await readServers(db);
  const servers = all.filter(({ environment }) => environment === (query.environment ?? environment));
  const serverIds = servers.map((server) => server.id);
  const [totals, points, assessments, ingest] = await Promise.all([
    readServerTallies(db, serverIds, range),
    readRollups(db, { serverIds, seriesIds: [ALL_TOOLS], range, step }, SPARKLINE),
    assess(db, servers, range, now, config),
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
