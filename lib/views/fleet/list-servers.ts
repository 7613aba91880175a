import type { z } from 'zod';
import type { AlertConfig } from '../../alerts/settings/setup';
import { statsSchema } from '../../model/figures';
import { frame, frameOf } from '../../model/frame';
import { named, number, object, text } from '../../model/shapes';
import type { Range } from '../../model/time';
import { waitingLostSchema } from '../../model/waiting-lost';
import type { Db } from '../../store/db/database';
import { stepFor, widen } from '../../store/rollups/grains';
import { recall } from '../../store/rollups/remember';
import { readRetired, readServers } from '../../store/servers/find-server';
import { countsOfLastDay, ingestCountsSchema } from '../status/describe-status';
import { assess, conditionSchema } from './assess';
import { readFigures, sparklineSchema } from './read-figures';
import { worstFirst } from './status';

const SPARKLINE_POINTS = 30;

const fleetServerSchema = statsSchema.extend({
  ...conditionSchema.shape,
  ...waitingLostSchema.shape,
  sparkline: sparklineSchema,
});
export type FleetServer = z.infer<typeof fleetServerSchema>;

export const fleetSchema = named(
  'Fleet',
  object({
    ...frame,
    servers: fleetServerSchema.array(),
    environments: text
      .array()
      .describe('Every environment that the token may read, whichever was asked for.'),
    retired: number.describe('How many servers are retired, and so not listed.'),
    sparklineStepMs: number,
    ingest: ingestCountsSchema.describe(
      'Spans of the last 24 hours, from the environment that was asked for.',
    ),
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
  const remember = await recall(db, serverIds, now);
  const [{ assessments, ...known }, ingest, retired] = await Promise.all([
    assess(db, remember, servers, range, now, config),
    countsOfLastDay(db, now, query.environment),
    readRetired(db, query.environment),
  ]);
  const figuresOf = await readFigures(db, remember, { serverIds, range, step }, known);
  const rows = assessments.map(({ server: { id, name, environment }, condition }): FleetServer =>
    Object.assign({ name, environment }, figuresOf(id), condition),
  );
  return {
    ...frameOf(range, now),
    servers: rows.toSorted(worstFirst),
    environments: [...new Set(all.map((server) => server.environment))].toSorted(),
    retired: retired.length,
    sparklineStepMs: step,
    ingest,
  };
}
