import { and, eq, ne } from 'drizzle-orm';
import type { Db } from '../db/database';
import { series } from '../db/schema';
import type { ServerRow } from '../fleet/find-server';
import { OTHER } from '../ingest/names';
import { readTallies } from '../rollups/read';
import { addTally, emptyTally } from '../rollups/tally';
import { DAY, floorTo } from '../time';
import { type Advice, advise, ENOUGH_SAMPLES, samplesIn } from './advise';

const USUAL_DAYS = 7;
const MOST_DAYS = 90;

export interface ToolAdvice extends Advice {
  kind: 'tool';
  name: string;
  environment: string;
  /** How far back the samples reach. */
  days: number;
}

/** Advice for each tool. A wait tool has none: its duration is chosen, not suffered. */
export async function adviseServer(db: Db, server: ServerRow, now: number): Promise<ToolAdvice[]> {
  const tools = await db
    .select()
    .from(series)
    .where(
      and(
        eq(series.serverId, server.id),
        eq(series.kind, 'tool'),
        eq(series.wait, false),
        ne(series.name, OTHER),
      ),
    )
    .orderBy(series.name);
  const windows = new Map(tools.map((tool) => [tool.id, { tool, tally: emptyTally(), days: USUAL_DAYS }]));

  const today = floorTo(now, DAY);
  const weekAgo = today - USUAL_DAYS * DAY;
  const serverIds = [server.id];
  for (const { seriesId, tally } of await readTallies(db, {
    serverIds,
    range: { from: weekAgo, to: today + DAY },
  })) {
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

  return Array.from(windows.values(), ({ tool, tally, days }) => ({
    kind: 'tool',
    name: tool.name,
    environment: server.environment,
    days,
    ...advise(tally, tool.limitMs),
  }));
}
