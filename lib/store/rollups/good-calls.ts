/** Counts an objective's calls, and the bad ones among them. Budgets, burn rates and the review all count here. */
import { groupBy, keysWith } from '../../model/collections';
import { binOf } from '../../model/histogram';
import { ALL_TOOLS } from '../../model/tally';
import { ceilTo, DAY, floorTo, type Range } from '../../model/time';
import { FAILURE_KINDS, type NotVisible } from '../../model/visibility';
import type { Db } from '../db/database';
import { inBatches } from '../db/steps';
import { widen } from './grains';
import { readRollups, type RollupQuery } from './read';
import type { Remember } from './remember';

/** An objective's calls are those that ran, less the cancelled ones. These are all their outcomes but `ok`. */
export const FAILED_OUTCOMES = ['error', 'timeout', 'client_timeout', 'disconnected', 'lost'] as const;

const SUMS = {
  ok: ['ok'],
  failed: FAILED_OUTCOMES,
  timeouts: ['blind'],
  toolErrors: ['blindToolErrors'],
  rpcErrors: ['blindRpcErrors'],
  latencySumMs: ['latencySumMs'],
} as const;

/** The calls of a server or of one tool, and how long a good one may take. */
export interface Measured {
  serverId: number;
  /** It is missing for a tool that has never been called. */
  seriesId: number | undefined;
  tool: string | null;
  underMs: number | null;
}

export const wholeServer = (serverId: number): Measured => ({
  serverId,
  seriesId: ALL_TOOLS,
  tool: null,
  underMs: null,
});

/** The keys of `NotVisible` count the calls that could have failed unseen. */
export interface Counts extends NotVisible {
  calls: number;
  bad: number;
  /** The bad calls that were successes. */
  slow: number;
  latencySumMs: number;
}

/** The counts of one step or period, and its start. */
export type Step = Counts & { at: number };

const KEYS = ['calls', 'bad', 'slow', 'latencySumMs', ...FAILURE_KINDS] as const;

export function sumOfSteps(steps: readonly Counts[]): Counts {
  const sum = keysWith(0, ...KEYS);
  for (const step of steps) for (const key of KEYS) sum[key] += step[key];
  return sum;
}

type When = { range: Range; step?: number } | Pick<Extract<RollupQuery, { periods: unknown }>, 'periods'>;

/** One statement, for servers that are measured alike. The steps come oldest first. */
export async function readSteps(
  db: Db,
  alike: readonly Measured[],
  when: When,
): Promise<(serverId: number) => Step[]> {
  const { underMs } = alike[0]!;
  const query = {
    serverIds: alike.map(({ serverId }) => serverId),
    seriesIds: [...new Set(alike.flatMap(({ seriesId }) => seriesId ?? []))],
    ...when,
  };
  const series = await readRollups(db, query, {
    sums: SUMS,
    histograms: underMs === null ? [] : ['finished'],
  });
  const edge = underMs === null ? undefined : binOf(underMs);
  const found = new Map(
    series.map(({ serverId, rollups }) => {
      const steps = rollups.map(
        ({ at, ok, failed, finished, timeouts, toolErrors, rpcErrors, latencySumMs }): Step => {
          let slow = 0;
          if (edge !== undefined) finished.forEach((count, bin) => bin > edge && (slow += count));
          return {
            at,
            calls: ok + failed,
            bad: failed + slow,
            slow,
            timeouts,
            toolErrors,
            rpcErrors,
            latencySumMs,
          };
        },
      );
      return [serverId, steps.toSorted((a, b) => a.at - b.at)];
    }),
  );
  return (serverId) => found.get(serverId) ?? [];
}

/** A server has one objective for each tool, so it is at most once in each group. */
const groupsOf = <One extends Measured>(all: readonly One[]): Map<string, One[]> =>
  groupBy(
    all.filter(({ seriesId }) => seriesId !== undefined),
    ({ tool, underMs }) => JSON.stringify([tool, underMs]),
  );

/** The range of whole rollups that reaches this far back. No call ends in the future, so today's rollup can stand for its end. */
export const windowBefore = (end: number, ms: number, now: number): Range => ({
  from: widen({ from: end - ms, to: end }, now).from,
  to: end < now ? end : ceilTo(now + 1, DAY),
});

/** Counts each one's calls in a range, in short statements. */
export async function countEach(
  db: Db,
  all: readonly Measured[],
  range: Range,
): Promise<(one: Measured) => Counts> {
  const found = new Map<Measured, Step[]>();
  for (const alike of groupsOf(all).values())
    await inBatches(alike, async (batch) => {
      const stepsOf = await readSteps(db, batch, { range });
      for (const one of batch) found.set(one, stepsOf(one.serverId));
    });
  return (one) => sumOfSteps(found.get(one) ?? []);
}

/** Counts each one's calls by day. The days before today are remembered apart, since they seldom change. */
export async function countDays(
  db: Db,
  remember: Remember,
  all: readonly Measured[],
  { from, to }: Range,
  now: number,
): Promise<(one: Measured) => Step[]> {
  const edges = [...new Set([from, ceilTo(from, DAY), floorTo(now, DAY), to])]
    .filter((at) => at >= from && at <= to)
    .toSorted((a, b) => a - b);
  const found = new Map<Measured, Step[]>();
  for (const [name, alike] of groupsOf(all)) {
    const byServer = new Map(alike.map((one) => [one.serverId, one]));
    for (const [at, until] of edges.slice(1).entries()) {
      const range = { from: edges[at]!, to: until };
      const question = { key: `good ${name} ${range.from} ${until}`, until, serverIds: [...byServer.keys()] };
      const stepsOf = await remember(question, (some) =>
        readSteps(
          db,
          some.map((id) => byServer.get(id)!),
          { range, step: DAY },
        ),
      );
      for (const one of alike) found.set(one, (found.get(one) ?? []).concat(stepsOf(one.serverId)));
    }
  }
  return (one) => found.get(one) ?? [];
}
