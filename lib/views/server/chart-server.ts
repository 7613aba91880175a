import { and, eq } from 'drizzle-orm';
import type { z } from 'zod';
import { barsOf, countsByBar } from '../../model/bars';
import { RequestError } from '../../model/errors';
import { barSchema, figuresOf, figuresSchema } from '../../model/figures';
import { frame, frameOf } from '../../model/frame';
import { cleanName } from '../../model/names';
import { named, number, object, time } from '../../model/shapes';
import { ALL_TOOLS, emptyTally, sumOfParts } from '../../model/tally';
import { ceilTo, floorTo, iso, type Range } from '../../model/time';
import type { Db } from '../../store/db/database';
import { series } from '../../store/db/schema';
import { deploySchema, deploysIn, readRuns } from '../../store/deploys/runs';
import { readOverridesIn, storedOverrideSchema } from '../../store/overrides/read-overrides';
import { stepFor, stepsIn, widen } from '../../store/rollups/grains';
import type { ServerRow } from '../../store/servers/find-server';
import { limitChangeSchema, readLimitChanges } from '../../store/tuning/limit-changes';
import { type Narrowing, readSteps } from './read-tallies';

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
    heatmap: number
      .array()
      .array()
      .optional()
      .describe("For each point, its calls in each of the histogram's bars. Older incidents have none."),
    deploys: deploySchema.array(),
    limitChanges: limitChangeSchema.array(),
    overrides: storedOverrideSchema.array().optional().describe('Older incidents have none.'),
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
  query: { range: Range; tool?: string; job?: string; method?: string } & Narrowing,
  now: number,
  /** A step of under a minute, for a short range whose single calls are still kept. */
  fineStep?: number,
): Promise<Charts> {
  const range = fineStep
    ? { from: floorTo(query.range.from, fineStep), to: ceilTo(query.range.to + 1, fineStep) }
    : widen(query.range, now);
  const step = fineStep ?? stepFor(range, CHART_POINTS, now);
  const kind = KINDS.find((one) => query[one] !== undefined) ?? 'tool';
  const name = query[kind];
  const seriesId = name === undefined ? ALL_TOOLS : await findSeries(db, server, kind, name);
  const rows = await readSteps(
    db,
    server.id,
    { range, step, seriesId, only: kind === 'job' ? {} : query },
    now,
  );
  const byTime = new Map(rows);
  const steps = stepsIn(range, step).map((at) => ({ at: iso(at), tally: byTime.get(at) ?? emptyTally() }));
  const histogram = barsOf(sumOfParts([...byTime.values()]));
  return {
    ...frameOf(range, now),
    stepMs: step,
    points: steps.map(({ at, tally }) => ({ at, ...figuresOf(tally) })),
    histogram,
    heatmap: steps.map(({ tally }) => countsByBar(tally, histogram)),
    deploys: deploysIn(await readRuns(db, server.id), range),
    overrides: kind === 'tool' ? await readOverridesIn(db, server.id, range, name && cleanName(name)) : [],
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
