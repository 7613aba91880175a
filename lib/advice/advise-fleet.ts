import { and, eq } from 'drizzle-orm';
import type { z } from 'zod';
import { idsOf } from '../model/collections';
import { RequestError } from '../model/errors';
import { cleanName } from '../model/names';
import { each, number, object, time } from '../model/shapes';
import { iso } from '../model/time';
import type { Db } from '../store/db/database';
import { series } from '../store/db/schema';
import { chooseServers, type ServerRow } from '../store/servers/find-server';
import { adviseServers, type Subject, type ToolAdvice, toolAdviceSchema } from './advise-server';
import { readKeptAdvice } from './kept-advice';
import { hasUnusableWait, soonerBy } from './words';

export const fleetAdviceSchema = object({
  advice: toolAdviceSchema.array(),
  counts: object({
    all: number,
    matching: number.describe('How many match `q`, listed or not.'),
    urgent: number.describe('Limits that cut good calls, and waits that callers cannot use.'),
    ...each(number, 'changes', 'notVisible'),
  }),
  asOf: time.describe(
    'Every call up to here is in the advice. For a large and busy fleet it is before `now`, but never for one server.',
  ),
  now: time,
});
export type FleetAdvice = z.infer<typeof fleetAdviceSchema>;

const urgency = (advice: ToolAdvice): number => Number(advice.cutsGoodCalls || hasUnusableWait(advice));
const isChange = ({ verdict }: ToolAdvice): number =>
  Number(!['keep', 'provisional', 'insufficient_data', 'not_visible'].includes(verdict));

/** Cut-off calls rank first, since losing a good call costs more than any wait. */
const byGain = (a: ToolAdvice, b: ToolAdvice): number =>
  urgency(b) - urgency(a) ||
  b.cutCalls - a.cutCalls ||
  b.wastedMs - a.wastedMs ||
  b.remarks.length - a.remarks.length ||
  isChange(b) - isChange(a) ||
  soonerBy(b) * b.samples - soonerBy(a) * a.samples ||
  b.samples - a.samples;

type FleetQuery = Partial<Record<'server' | 'environment' | 'tool' | 'job' | 'q', string>> & {
  limit?: number;
};

/** A name that more servers than this have is answered from the kept advice, which has no distributions. */
const MAX_DISTRIBUTIONS = 10;

async function ownersOf(
  db: Db,
  servers: readonly ServerRow[],
  { kind, name }: Subject,
): Promise<ServerRow[]> {
  const rows = await db
    .select({ id: series.serverId })
    .from(series)
    .where(and(eq(series.kind, kind), eq(series.name, name)));
  const ids = new Set(idsOf(rows));
  return servers.filter(({ id }) => ids.has(id));
}

async function readAdvice(
  db: Db,
  query: FleetQuery,
  now: number,
): Promise<{ advice: ToolAdvice[][]; asOf: number }> {
  const kind = query.job === undefined ? 'tool' : 'job';
  const only =
    query[kind] === undefined ? undefined : ({ kind, name: cleanName(query[kind]) ?? '' } as const);
  const servers = await chooseServers(db, query);
  if (!only && !query.server) return readKeptAdvice(db, servers, now);
  const owners = only && !query.server ? await ownersOf(db, servers, only) : servers;
  if (owners.length > MAX_DISTRIBUTIONS) {
    const { advice, asOf } = await readKeptAdvice(db, owners, now);
    return {
      advice: advice.map((own) => own.filter((one) => one.kind === kind && one.name === only?.name)),
      asOf,
    };
  }
  const advice = await adviseServers(db, owners, now, only);
  if (only && advice.every((own) => own.length === 0))
    throw new RequestError(404, `there is no advice for a ${kind} named "${only.name}"`);
  return { advice, asOf: now };
}

/** Returns advice for the fleet, with the most to gain first. */
export async function adviseFleet(db: Db, query: FleetQuery, now: number): Promise<FleetAdvice> {
  const { advice: lists, asOf } = await readAdvice(db, query, now);
  const all = lists.flat();
  const words = query.q?.toLowerCase().split(/\s+/) ?? [];
  const matching = all.filter(({ server, name }) =>
    words.every((word) => `${server} ${name}`.toLowerCase().includes(word)),
  );
  const count = (test: (advice: ToolAdvice) => unknown): number => all.filter(test).length;
  return {
    advice: matching.toSorted(byGain).slice(0, query.limit),
    counts: {
      all: all.length,
      matching: matching.length,
      urgent: count(urgency),
      changes: count(
        (advice) =>
          isChange(advice) && (advice.timeoutMs !== advice.limitMs || advice.verdict === 'over_budget'),
      ),
      notVisible: count(({ verdict }) => verdict === 'not_visible'),
    },
    asOf: iso(asOf),
    now: iso(now),
  };
}
