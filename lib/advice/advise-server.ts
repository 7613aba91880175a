import { z } from 'zod';
import { groupBy, idsOf } from '../model/collections';
import { quantileOf, size } from '../model/histogram';
import { OTHER } from '../model/names';
import {
  each,
  flag,
  maybeNumber,
  maybeText,
  named,
  number,
  object,
  text,
  time,
  where,
} from '../model/shapes';
import type { Tally } from '../model/tally';
import { DAY, iso } from '../model/time';
import { callerSchema, describeCallers } from '../store/callers/describe-callers';
import { isAmong } from '../store/db/bulk';
import type { Db } from '../store/db/database';
import { series } from '../store/db/schema';
import { type CallerRow, callers } from '../store/db/tuning-schema';
import type { NamedServer } from '../store/servers/find-server';
import { type Advice, adviceSchema, advise } from './advise';
import { readTaskKinds } from '../store/jobs/task-kinds';
import { adviseWaiting, waitAdviceSchema, withoutShimHandledDeadline } from './advise-waiting';
import { chooseSamples, type Kind } from './choose-samples';
import { gainOf, gainSchema } from './gain';
import { type History, leftOutSchema, leftOutSince } from './history';
import { readHistory } from './read-history';
import { patternOf, patternSchema, remarkSchema, remarksOnJob, remarksOnTool } from './remarks';
import { DIRECTIONS } from './shift';
import { samplesOf } from './slices';
import { distributionOf } from './what-if';

type SeriesRow = typeof series.$inferSelect;

const bins = z.tuple([number, number]).array().describe('Pairs of a duration and a count, shortest first.');
/** `censored`: calls that were cut off, and never seen to finish. */
const distributionSchema = object(each(bins, 'finished', 'censored'));

export const toolAdviceSchema = named(
  'Advice',
  object({
    kind: z.enum(['tool', 'job']),
    name: text,
    ...where,
    ...adviceSchema.shape,
    ...gainSchema.shape,
    from: time.describe('Where the samples begin.'),
    shift: object({ direction: z.enum(DIRECTIONS), version: maybeText })
      .nullable()
      .describe('Set if older calls were dropped for being different.'),
    leftOut: leftOutSchema
      .array()
      .describe('The calls since `from` that are not among the samples, by reason.'),
    incident: object({ calls: number, included: flag }).describe(
      'Calls that were left out for an incident, or else that count although many timed out during an alert.',
    ),
    frozen: flag.describe('An incident or an override is under way, so a running server keeps its values.'),
    auto: flag.describe('The server follows the advice by itself.'),
    budgetMs: maybeNumber,
    callers: callerSchema.array(),
    pattern: patternSchema.nullable(),
    firstProgress: object(each(number, 'calls', 'p50Ms', 'p99Ms')).nullable(),
    remarks: remarkSchema.array(),
    task: flag.optional().describe('The jobs are native tasks, whose deadline is `taskTimeoutMs`.'),
    // Only a job has advice on waiting, and values for it in force.
    ...waitAdviceSchema.partial().shape,
    inForce: object({ ...each(maybeNumber, 'holdMs', 'pollIntervalMs'), waitTool: maybeText }).optional(),
    distribution: distributionSchema
      .optional()
      .describe('Only when a tool or job is asked for, which at most ten servers have.'),
  }),
);
export type ToolAdvice = z.infer<typeof toolAdviceSchema>;

function firstProgressOf({ firstProgress }: Tally): ToolAdvice['firstProgress'] {
  const [p50Ms, p99Ms] = [quantileOf(firstProgress, 0.5), quantileOf(firstProgress, 0.99)];
  return p50Ms === null || p99Ms === null ? null : { calls: size(firstProgress), p50Ms, p99Ms };
}

export type Subject = Pick<ToolAdvice, 'kind' | 'name'>;

const kindOf = ({ kind }: SeriesRow): Kind => (kind === 'job' ? 'job' : 'tool');

/** A wait tool gets no advice, since it is slow on purpose. */
const isAdvised = ({ kind, wait, name }: SeriesRow, only?: Subject): boolean =>
  kind !== 'method' && !wait && name !== OTHER && (!only || (kind === only.kind && name === only.name));

interface Facts {
  all: readonly SeriesRow[];
  histories: ReadonlyMap<number, History>;
  callerRows: readonly CallerRow[];
  taskKinds: readonly number[];
}

function adviceFrom(
  server: NamedServer,
  { all, histories, callerRows, taskKinds }: Facts,
  now: number,
  only?: Subject,
): ToolAdvice[] {
  const callersOf = describeCallers(callerRows, now);
  const aboutJob = ({ id, holdMs, pollIntervalMs, waitTool }: SeriesRow, tally: Tally) => {
    const task = taskKinds.includes(id);
    const wait = all.find(({ kind, name }) => kind === 'tool' && name === waitTool);
    const own = (wait && callersOf.get(wait.id)) ?? [];
    const binding = holdMs === null ? own : own.map(withoutShimHandledDeadline);
    const left = callerRows
      .flatMap(({ seriesId, departures }) => (seriesId === wait?.id ? departures : []))
      .filter(([at]) => at > now - DAY).length;
    return {
      callers: own,
      pattern: 'job' as const,
      remarks: remarksOnJob(tally, binding, { holdMs, left }),
      inForce: { holdMs, pollIntervalMs, waitTool },
      ...(task && { task }),
      ...adviseWaiting(tally, task ? undefined : binding),
    };
  };
  const aboutTool = ({ id, declaredAt }: SeriesRow, tally: Tally, advice: Advice) => {
    const own = callersOf.get(id) ?? [];
    return {
      callers: own,
      pattern: patternOf(advice, tally),
      remarks: remarksOnTool(advice, tally, own, declaredAt !== null),
    };
  };

  return all
    .filter((row) => isAdvised(row, only))
    .map((row): ToolAdvice => {
      const { name, limitMs, budgetMs, auto } = row;
      const [kind, history] = [kindOf(row), histories.get(row.id)!];
      const { tally, from, shift } = chooseSamples(history.periods, now, kind);
      const past = history.periods.map((period) => period.tally);
      const advice = advise(tally, { limitMs, budgetMs, kind, past });
      const leftOut = leftOutSince(history, from, now);
      const alerted = leftOut.find(({ reason }) => reason === 'incident')?.calls;
      const chronic = samplesOf(
        history.slices.filter((slice) => slice.isChronic && !slice.reason && slice.from >= from),
      );
      return {
        kind,
        name,
        server: server.name,
        environment: server.environment,
        ...advice,
        ...gainOf(advice, tally),
        from: iso(from),
        shift: shift ? { direction: shift.direction, version: shift.version ?? null } : null,
        leftOut,
        incident: { calls: alerted ?? chronic, included: !alerted && chronic > 0 },
        frozen: history.isFrozen,
        auto,
        budgetMs,
        firstProgress: firstProgressOf(tally),
        ...(kind === 'job' ? aboutJob(row, tally) : aboutTool(row, tally, advice)),
        ...(only && { distribution: distributionOf(tally) }),
      };
    });
}

/** Advises on each of the servers' tools and kinds of job, or on one. The lists are in the order of the servers. */
export async function adviseServers(
  db: Db,
  servers: readonly NamedServer[],
  now: number,
  only?: Subject,
): Promise<ToolAdvice[][]> {
  const serverIds = idsOf(servers);
  const all = await db
    .select()
    .from(series)
    .where(isAmong(series.serverId, serverIds))
    .orderBy(series.kind, series.name);
  const advised = all.filter((row) => isAdvised(row, only));
  if (advised.length === 0) return servers.map(() => []);
  const [histories, callerRows, taskKinds] = await Promise.all([
    readHistory(
      db,
      advised.map((row) => ({ ...row, kind: kindOf(row) })),
      now,
    ),
    db.select().from(callers).where(isAmong(callers.serverId, serverIds)),
    advised.some(({ kind }) => kind === 'job') ? readTaskKinds(db, serverIds) : [],
  ]);
  const [seriesOf, callersOf] = [
    groupBy(all, ({ serverId }) => serverId),
    groupBy(callerRows, ({ serverId }) => serverId),
  ];
  return servers.map((server) => {
    const facts = {
      all: seriesOf.get(server.id) ?? [],
      histories,
      callerRows: callersOf.get(server.id) ?? [],
      taskKinds,
    };
    return adviceFrom(server, facts, now, only);
  });
}

export const adviseServer = async (
  db: Db,
  server: NamedServer,
  now: number,
  only?: Subject,
): Promise<ToolAdvice[]> => (await adviseServers(db, [server], now, only))[0]!;
