/** The tools that got the most worse from one week to the next. */
import { z } from 'zod';
import { groupBy, idsOf } from '../../model/collections';
import { formatCount, formatDuration, formatRate } from '../../model/format';
import { gStatistic, type Share } from '../../model/g-statistic';
import { each, number, object, text, where } from '../../model/shapes';
import { percentiles } from '../../model/stats';
import { ALL_TOOLS, type Tally } from '../../model/tally';
import type { Range } from '../../model/time';
import type { Db } from '../../store/db/database';
import { series } from '../../store/db/schema';
import { isAmong } from '../../store/db/bulk';
import { type Counts, FAILED_OUTCOMES } from '../../store/rollups/good-calls';
import { readTallies } from '../../store/rollups/read';
import type { Remember } from '../../store/rollups/remember';
import type { NamedServer } from '../../store/servers/find-server';

const LISTED = 5;
// Each tool's figures are read only for this many servers of each kind of regression.
const CANDIDATES = 10;
const MIN = { ratio: 1.5, calls: 100, slowerByMs: 100 };
// A difference this large arises by chance once in a thousand times.
const MIN_CONTRAST = 10.8;

export const regressionSchema = object({
  ...where,
  ...each(text, 'tool', 'sentence'),
  kind: z.enum(['failures', 'latency']),
  ...each(number.describe('A share of calls, or a p95.'), 'before', 'after'),
  cost: number.describe(
    'How many more calls failed, or how much longer callers waited in all, than at the old rate.',
  ),
});
export type Regression = z.infer<typeof regressionSchema>;

/** Something's figures in this week and in the one before. */
export interface Weeks<Figures> {
  week: Figures;
  before: Figures;
}

type ToolWeek = Pick<Counts, 'calls' | 'bad' | 'latencySumMs'> & { p95Ms: number | null };

const extraFailures = ({ week, before }: Weeks<Share>): number =>
  week.bad - (week.calls * before.bad) / before.calls;
const extraWaitMs = ({ week, before }: Weeks<Omit<ToolWeek, 'p95Ms'>>): number =>
  week.latencySumMs - (week.calls * before.latencySumMs) / before.calls;
const canCompare = ({ week, before }: Weeks<Share>): boolean =>
  Math.min(week.calls, before.calls) >= MIN.calls;

function toolWeekOf(tally: Tally): ToolWeek {
  const bad = FAILED_OUTCOMES.reduce((sum, outcome) => sum + tally[outcome], 0);
  return {
    calls: tally.ok + bad,
    bad,
    latencySumMs: tally.latencySumMs,
    p95Ms: percentiles(tally, 95)[0].ms,
  };
}

function compare(weeks: Weeks<ToolWeek>): Omit<Regression, 'server' | 'environment' | 'tool'>[] {
  const { week, before } = weeks;
  const [rate, oldRate] = [week.bad / week.calls, before.bad / before.calls];
  const [ms, oldMs] = [week.p95Ms ?? 0, before.p95Ms ?? Infinity];
  const found: ReturnType<typeof compare> = [];
  if (rate >= MIN.ratio * oldRate && gStatistic(week, before) >= MIN_CONTRAST) {
    const sentence = `${formatRate(rate)} of calls failed (${formatCount(week.bad)} of ${formatCount(week.calls)}), up from ${formatRate(oldRate)}`;
    found.push({
      kind: 'failures',
      before: oldRate,
      after: rate,
      cost: Math.round(extraFailures(weeks)),
      sentence,
    });
  }
  if (ms >= MIN.ratio * oldMs && ms - oldMs >= MIN.slowerByMs) {
    const sentence = `p95 rose from ${formatDuration(oldMs)} to ${formatDuration(ms)}, over ${formatCount(week.calls)} calls`;
    found.push({ kind: 'latency', before: oldMs, after: ms, cost: Math.round(extraWaitMs(weeks)), sentence });
  }
  return found;
}

/** Failures come before latency, and within each the costliest. */
export async function findRegressions(
  db: Db,
  remember: Remember,
  servers: readonly (Weeks<Counts> & { server: NamedServer })[],
  ranges: Weeks<Range>,
): Promise<Regression[]> {
  const comparable = servers.filter(canCompare);
  const worstBy = (cost: (weeks: Weeks<Counts>) => number): NamedServer[] =>
    comparable
      .toSorted((a, b) => cost(b) - cost(a))
      .slice(0, CANDIDATES)
      .map(({ server }) => server);
  const candidates = [...new Set([...worstBy(extraFailures), ...worstBy(extraWaitMs)])];
  const serverIds = idsOf(candidates);
  const read = (range: Range): Promise<(serverId: number) => Map<number, ToolWeek>> =>
    remember({ key: `tool weeks ${range.from} ${range.to}`, until: range.to, serverIds }, async (some) => {
      const rows = await readTallies(db, { serverIds: some, range }, ['finished', 'timedOut']);
      const own = groupBy(
        rows.filter(({ seriesId }) => seriesId !== ALL_TOOLS),
        ({ serverId }) => serverId,
      );
      return (serverId) =>
        new Map(own.get(serverId)?.map(({ seriesId, tally }) => [seriesId, toolWeekOf(tally)]));
    });
  const [weekOf, beforeOf] = [await read(ranges.week), await read(ranges.before)];
  const named = await db.select().from(series).where(isAmong(series.serverId, serverIds));

  const found = named.flatMap(({ id, serverId, kind, name: tool, wait }) => {
    const [week, before] = [weekOf(serverId).get(id), beforeOf(serverId).get(id)];
    if (kind !== 'tool' || !week || !before || !canCompare({ week, before })) return [];
    const { name: server, environment } = candidates.find((one) => one.id === serverId)!;
    // A wait tool is as slow as its job.
    return compare({ week, before }).flatMap((one) =>
      wait && one.kind === 'latency' ? [] : { server, environment, tool, ...one },
    );
  });
  const costliest = found.toSorted((a, b) => b.cost - a.cost);
  return regressionSchema.shape.kind.options.flatMap((kind) =>
    costliest.filter((one) => one.kind === kind).slice(0, LISTED),
  );
}
