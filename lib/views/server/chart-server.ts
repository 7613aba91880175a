import { and, eq } from 'drizzle-orm';
import type { z } from 'zod';
import { barsOf } from '../../model/bars';
import { RequestError } from '../../model/errors';
import { barSchema, figuresOf, figuresSchema } from '../../model/figures';
import { frame, frameOf } from '../../model/frame';
import { cleanName } from '../../model/names';
import { named, number, object, time } from '../../model/shapes';
import { addTally, ALL_TOOLS, emptyTally } from '../../model/tally';
import { iso, type Range } from '../../model/time';
import type { Db } from '../../store/db/database';
import { series } from '../../store/db/schema';
import { deploySchema, deploysIn, readRuns } from '../../store/deploys/runs';
import { stepFor, stepsIn, widen } from '../../store/rollups/grains';
import { readTallies } from '../../store/rollups/read';
import type { ServerRow } from '../../store/servers/find-server';
import { limitChangeSchema, readLimitChanges } from '../../store/tuning/limit-changes';

export const CHART_POINTS = 96;

const pointSchema = figuresSchema.extend({ at: time });
export type Point = z.infer<typeof pointSchema>;

export const chartsSchema = named(
  'Charts',
  object({
    ...frame,
    stepMs: number,
    points: pointSchema.array(),
    histogram: barSchema.array(),
    deploys: deploySchema.array(),
    limitChanges: limitChangeSchema.array(),
  }),
);
export type Charts = z.infer<typeof chartsSchema>;

const KINDS = ['job', 'method', 'tool'] as const;

async function findSeries(
  db: Db,
  server: ServerRow,
  kind: (typeof KINDS)[number],
  given: string,
): Promise<number> {
  const name = cleanName(given) ?? '';
  const [found] = await db
    .select({ id: series.id })
    .from(series)
    .where(and(eq(series.serverId, server.id), eq(series.kind, kind), eq(series.name, name)));
  if (!found) throw new RequestError(404, `"${server.name}" has reported no ${kind} named "${name}"`);
  return found.id;
}

/** A server's figures over time, or those of one tool, kind of job or method. */
export async function chartServer(
  db: Db,
  server: ServerRow,
  query: { range: Range; tool?: string; job?: string; method?: string },
  now: number,
): Promise<Charts> {
  const range = widen(query.range, now);
  const step = stepFor(range, CHART_POINTS, now);
  const kind = KINDS.find((one) => query[one] !== undefined) ?? 'tool';
  const name = query[kind];
  const seriesId = name === undefined ? ALL_TOOLS : await findSeries(db, server, kind, name);
  const rows = await readTallies(db, { serverIds: [server.id], seriesIds: [seriesId], range, step });
  const byTime = new Map(rows.map(({ at, tally }) => [at, tally]));
  return {
    ...frameOf(range, now),
    stepMs: step,
    points: stepsIn(range, step).map((at) => ({ at: iso(at), ...figuresOf(byTime.get(at) ?? emptyTally()) })),
    histogram: barsOf(rows.reduce((sum, { tally }) => addTally(sum, tally), emptyTally())),
    deploys: deploysIn(await readRuns(db, server.id), range),
    limitChanges:
      kind === 'method'
        ? []
        : await readLimitChanges(
            db,
            server.id,
            range,
            name === undefined ? undefined : { kind, name: cleanName(name) ?? '' },
          ),
  };
}
