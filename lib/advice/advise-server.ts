import { eq } from 'drizzle-orm';
import type { Db } from '../db/database';
import { series } from '../db/schema';
import type { ServerRow } from '../fleet/find-server';
import { OTHER } from '../ingest/names';
import { readTallies } from '../rollups/read';
import { addTally, emptyTally, type Tally } from '../rollups/tally';
import { DAY, floorTo } from '../time';
import { type Advice, advise, ENOUGH_SAMPLES, samplesIn } from './advise';
import { adviseWaiting, type WaitAdvice } from './advise-waiting';

const USUAL_DAYS = 7;
const MOST_DAYS = 90;

/** Only a job has the advice on waiting. */
export interface ToolAdvice extends Advice, Partial<WaitAdvice> {
  kind: 'tool' | 'job';
  name: string;
  environment: string;
  /** How far back the samples reach. */
  days: number;
}

/** Advice for each tool and kind of job. A wait tool has none: its duration is chosen, not suffered. */
export async function adviseServer(db: Db, server: ServerRow, now: number): Promise<ToolAdvice[]> {
  const all = await db
    .select()
    .from(series)
    .where(eq(series.serverId, server.id))
    .orderBy(series.kind, series.name);
  const tools = all.filter(({ kind, wait, name }) => kind !== 'method' && !wait && name !== OTHER);
  const windows = new Map(tools.map((tool) => [tool.id, { tool, tally: emptyTally(), days: USUAL_DAYS }]));

  const today = floorTo(now, DAY);
  const weekAgo = today - USUAL_DAYS * DAY;
  const serverIds = [server.id];
  const week = await readTallies(db, { serverIds, range: { from: weekAgo, to: today + DAY } });
  for (const { seriesId, tally } of week) {
    const window = windows.get(seriesId);
    if (window) window.tally = tally;
  }

  const seriesIds = [...windows]
    .filter(([, { tally }]) => samplesIn(tally) < ENOUGH_SAMPLES)
    .map(([id]) => id);
  const range = { from: today - MOST_DAYS * DAY, to: weekAgo };
  const older = await readTallies(db, { serverIds, seriesIds, range, step: DAY });
  for (const { seriesId, at, tally } of older.toSorted((a, b) => b.at - a.at)) {
    const window = windows.get(seriesId);
    if (!window || samplesIn(window.tally) >= ENOUGH_SAMPLES) continue;
    addTally(window.tally, tally);
    window.days = (today - at) / DAY;
  }

  const waitsOf = (name: string | null): Tally | undefined => {
    const id = all.find((one) => one.kind === 'tool' && one.name === name)?.id;
    return week.find((row) => row.seriesId === id)?.tally;
  };
  return Array.from(windows.values(), ({ tool, tally, days }): ToolAdvice => {
    const about = { name: tool.name, environment: server.environment, days };
    if (tool.kind !== 'job') return { kind: 'tool', ...about, ...advise(tally, tool.limitMs) };
    return {
      kind: 'job',
      ...about,
      ...advise(tally, tool.limitMs, 'job'),
      ...adviseWaiting(tally, waitsOf(tool.waitTool)),
    };
  });
}
