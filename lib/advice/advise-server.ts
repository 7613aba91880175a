import { eq } from 'drizzle-orm';
import { z } from 'zod';
import { idsOf } from '../model/collections';
import { entries, quantileOf, size } from '../model/histogram';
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
import type { Db } from '../store/db/database';
import { series } from '../store/db/schema';
import { callers } from '../store/db/tuning-schema';
import type { ServerRow } from '../store/servers/find-server';
import { type Advice, adviceSchema, advise } from './advise';
import { readTaskKinds } from '../store/jobs/task-kinds';
import { adviseWaiting, waitAdviceSchema, withoutShimHandledDeadline } from './advise-waiting';
import { chooseSamples } from './choose-samples';
import { gainOf, gainSchema } from './gain';
import { observationsOf } from './observations';
import { readHistory } from './read-history';
import { patternOf, patternSchema, remarkSchema, remarksOnJob, remarksOnTool } from './remarks';
import { DIRECTIONS } from './shift';

type SeriesRow = typeof series.$inferSelect;

const bins = z.tuple([number, number]).array().describe('Pairs of a duration and a count, shortest first.');
/** `censored`: calls that were cut off, and never seen to finish. */
const distributionSchema = object(each(bins, 'finished', 'censored'));
export type Distribution = z.infer<typeof distributionSchema>;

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
    incident: object({ calls: number, included: flag }).describe('Calls made during incidents.'),
    frozen: flag.describe('An incident is under way, so a running server keeps its values.'),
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
    distribution: distributionSchema.optional().describe('Only when one tool or job is asked for.'),
  }),
);
export type ToolAdvice = z.infer<typeof toolAdviceSchema>;

function firstProgressOf({ firstProgress }: Tally): ToolAdvice['firstProgress'] {
  const [p50Ms, p99Ms] = [quantileOf(firstProgress, 0.5), quantileOf(firstProgress, 0.99)];
  return p50Ms === null || p99Ms === null ? null : { calls: size(firstProgress), p50Ms, p99Ms };
}

function distributionOf(tally: Tally): Distribution {
  const { finished, censored } = observationsOf(tally);
  return { finished: entries(finished), censored: entries(censored) };
}

/** Advises on each tool and kind of job, or on one. A wait tool gets no advice, since it is slow on purpose. */
export async function adviseServer(
  db: Db,
  server: ServerRow,
  now: number,
  only?: Pick<ToolAdvice, 'kind' | 'name'>,
): Promise<ToolAdvice[]> {
  const all = await db
    .select()
    .from(series)
    .where(eq(series.serverId, server.id))
    .orderBy(series.kind, series.name);
  const advised = all.filter(
    ({ kind, wait, name }) =>
      kind !== 'method' && !wait && name !== OTHER && (!only || (kind === only.kind && name === only.name)),
  );
  if (advised.length === 0) return [];
  const history = await readHistory(db, server.id, idsOf(advised), now);
  const callerRows = await db.select().from(callers).where(eq(callers.serverId, server.id));
  const callersOf = describeCallers(callerRows, now);

  const taskKinds = advised.some(({ kind }) => kind === 'job') ? await readTaskKinds(db, server.id) : [];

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

  return advised.map((row): ToolAdvice => {
    const { name, limitMs, budgetMs, auto } = row;
    const kind = row.kind === 'job' ? 'job' : 'tool';
    const { tally, from, shift, incident } = chooseSamples(history.periods.get(row.id) ?? [], now);
    const advice = advise(tally, { limitMs, budgetMs, noun: kind === 'job' ? kind : 'call' });
    return {
      kind,
      name,
      server: server.name,
      environment: server.environment,
      ...advice,
      ...gainOf(advice, tally),
      from: iso(from),
      shift: shift ? { direction: shift.direction, version: shift.version ?? null } : null,
      incident,
      frozen: history.inIncident && !incident.included,
      auto,
      budgetMs,
      firstProgress: firstProgressOf(tally),
      ...(kind === 'job' ? aboutJob(row, tally) : aboutTool(row, tally, advice)),
      ...(only && { distribution: distributionOf(tally) }),
    };
  });
}
