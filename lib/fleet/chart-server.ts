import { and, eq } from 'drizzle-orm';
import { type Figures, figuresOf } from '../calls/stats';
import type { Db } from '../db/database';
import { series } from '../db/schema';
import { RequestError } from '../errors';
import { cleanName } from '../ingest/names';
import { stepFor, stepsIn, widen } from '../rollups/grains';
import { entries } from '../rollups/histogram';
import { readTallies } from '../rollups/read';
import { addTally, ALL_TOOLS, emptyTally, type Tally } from '../rollups/tally';
import { iso, type Range } from '../time';
import type { ServerRow } from './find-server';
import { type Frame, frameOf } from './frame';

const CHART_POINTS = 96;
// Near-equal steps on a log axis, with round edges.
const BAR_EDGES = [1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.4, 8];

export interface Point extends Figures {
  at: string;
}

/** Durations from `fromMs` up to, and not including, `toMs`. */
export interface Bar {
  fromMs: number;
  toMs: number;
  ok: number;
  timedOut: number;
}

export interface Charts extends Frame {
  stepMs: number;
  points: Point[];
  histogram: Bar[];
}

function edge(index: number): number {
  const decade = Math.floor(index / BAR_EDGES.length);
  return Number((BAR_EDGES[index - decade * BAR_EDGES.length]! * 10 ** decade).toPrecision(3));
}

function barIndex(ms: number): number {
  let index = (Math.floor(Math.log10(ms)) - 1) * BAR_EDGES.length;
  while (edge(index + 1) <= ms) index++;
  return index;
}

function barsOf({ finished, timedOut }: Tally): Bar[] {
  const samples = [
    ...entries(finished).map(([ms, count]) => ({ index: barIndex(ms), count, key: 'ok' as const })),
    ...entries(timedOut).map(([ms, count]) => ({ index: barIndex(ms), count, key: 'timedOut' as const })),
  ];
  if (samples.length === 0) return [];
  const indexes = samples.map(({ index }) => index);
  const first = Math.min(...indexes) - 1;
  const bars = Array.from({ length: Math.max(...indexes) - first + 2 }, (_, at) => {
    return { fromMs: edge(first + at), toMs: edge(first + at + 1), ok: 0, timedOut: 0 };
  });
  for (const { index, count, key } of samples) bars[index - first]![key] += count;
  return bars;
}

async function findSeries(db: Db, server: ServerRow, kind: 'tool' | 'job', given: string): Promise<number> {
  const name = cleanName(given) ?? '';
  const [found] = await db
    .select({ id: series.id })
    .from(series)
    .where(and(eq(series.serverId, server.id), eq(series.kind, kind), eq(series.name, name)));
  if (!found) throw new RequestError(404, `"${server.name}" has reported no ${kind} named "${name}"`);
  return found.id;
}

/** A server's figures over time, or those of one tool or kind of job. */
export async function chartServer(
  db: Db,
  server: ServerRow,
  query: { range: Range; tool?: string; job?: string },
  now: number,
): Promise<Charts> {
  const range = widen(query.range, now);
  const step = stepFor(range, CHART_POINTS, now);
  const kind = query.job === undefined ? 'tool' : 'job';
  const name = query[kind];
  const seriesId = name === undefined ? ALL_TOOLS : await findSeries(db, server, kind, name);
  const rows = await readTallies(db, { serverIds: [server.id], seriesIds: [seriesId], range, step });
  const byTime = new Map(rows.map(({ at, tally }) => [at, tally]));
  return {
    ...frameOf(range, now),
    stepMs: step,
    points: stepsIn(range, step).map((at) => ({ at: iso(at), ...figuresOf(byTime.get(at) ?? emptyTally()) })),
    histogram: barsOf(rows.reduce((sum, { tally }) => addTally(sum, tally), emptyTally())),
  };
}
