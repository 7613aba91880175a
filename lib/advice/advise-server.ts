import { z } from 'zod';
import { groupBy, idsOf } from '../model/collections';
import { formatDuration } from '../model/format';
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
import { type Caller, callerSchema, describeCallers } from '../store/callers/describe-callers';
import { isAmong } from '../store/db/bulk';
import type { Db } from '../store/db/database';
import { series } from '../store/db/schema';
import { type CallerRow, callers, type DeclaredLimit, type Guard, GUARDS } from '../store/db/tuning-schema';
import { isTask, type JobForm, readJobForms } from '../store/jobs/job-forms';
import type { NamedServer } from '../store/servers/find-server';
import { readDeclaredLimits } from '../store/tuning/declared-limits';
import { advise } from './advise';
import { type Advice, adviceSchema } from './advice-schema';
import { adviseWaiting, waitAdviceSchema, withoutShimHandledDeadline } from './advise-waiting';
import { chooseSamples, type Kind } from './choose-samples';
import { gainOf, gainSchema } from './gain';
import { type History, leftOutSchema, leftOutSince } from './history';
import { type InForce, inForceOf } from './in-force';
import { isAtLimit } from './limits';
import { readHistory } from './read-history';
import { patternOf, patternSchema, remarkSchema, remarksOnJob, remarksOnTool } from './remarks';
import { roundUp } from './round';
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
    bounds: object(each(number, 'minMs', 'maxMs'))
      .nullable()
      .describe('Those of an auto timeout.'),
    heldBy: z
      .enum(['min', 'max'])
      .nullable()
      .describe('The bound that keeps an auto timeout from the advice.'),
    limitsMs: number.array().describe('The limits that instances run with. `limitMs` is the shortest.'),
    guards: z.enum(GUARDS).array().describe('Where a deadline can be set. The first keeps `limitMs`.'),
    forCallers: object({ timeoutMs: maybeNumber, trial: adviceSchema.shape.trial }).describe(
      "What a client guard's auto limit follows.",
    ),
    budgetMs: maybeNumber,
    callers: callerSchema.array(),
    pattern: patternSchema.nullable(),
    firstProgress: object(each(number, 'calls', 'p50Ms', 'p99Ms')).nullable(),
    remarks: remarkSchema.array(),
    task: flag.optional().describe('The jobs are native tasks, whose deadline is `taskTimeoutMs`.'),
    handWritten: flag
      .optional()
      .describe("The jobs are behind the server's own tools, and its code keeps their deadline."),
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

/** A trial teaches nothing if another guard, or every caller, ends the call first. */
function blockedTrial(
  { trial }: Advice,
  { otherMs = Infinity, guards }: InForce,
  own: readonly Caller[],
): string {
  const deadlines = guards[0] === 'client' ? [] : own.map(({ deadlineMs }) => deadlineMs ?? Infinity);
  const endMs = Math.min(otherMs, deadlines.length > 0 ? Math.max(...deadlines) : Infinity);
  if (!trial || endMs >= trial.timeoutMs || isAtLimit(endMs, trial.timeoutMs)) return '';
  const whose = endMs === otherMs ? 'another guard of the server ends' : 'its callers end';
  return `Some calls are given ${formatDuration(trial.timeoutMs)} to learn whether they hang, but ${whose} them by ${formatDuration(endMs)}. Raise that limit too.`;
}

/** Adds to the reason what else bears on the limit. */
function explained(
  advice: Advice,
  inForce: InForce,
  own: readonly Caller[],
): Pick<ToolAdvice, 'reason' | 'heldBy'> {
  const [{ reason, timeoutMs }, { bounds, limitsMs }] = [advice, inForce];
  const heldBy =
    !bounds || timeoutMs === null
      ? null
      : timeoutMs > bounds.maxMs
        ? 'max'
        : timeoutMs < bounds.minMs
          ? 'min'
          : null;
  const notes = [
    reason,
    heldBy &&
      `Its auto limit stops at its ${heldBy} of ${formatDuration(bounds![`${heldBy}Ms`])}, until you change that.`,
    blockedTrial(advice, inForce, own),
    limitsMs.length > 1 &&
      `Its instances run with ${limitsMs.map(formatDuration).join(', ')}, and this is about the shortest.`,
  ];
  return { reason: notes.filter(Boolean).join(' '), heldBy };
}

type Limit = { limitMs: number | null; autoMaxMs?: number; autoMinMs?: number };
// A caller waits a little longer than a server that keeps its own deadline, so that the server's answer reaches it.
const CALLER_MARGIN = 1.1;

/** A client guard leaves trials to a server that makes its own, and otherwise makes them within the server's limit. */
function forCallers(
  advice: Advice,
  { limitMs, bounds, guards, follower }: InForce,
  adviseFor: (limit: Limit) => Advice,
): ToolAdvice['forCallers'] {
  const { timeoutMs, trial } =
    follower && !bounds
      ? adviseFor({ limitMs: follower.limitMs, autoMaxMs: Math.min(follower.maxMs, limitMs ?? Infinity) })
      : advice;
  if (timeoutMs === null || guards[0] === 'client') return { timeoutMs, trial };
  const serverMs = bounds ? Math.max(timeoutMs, bounds.minMs, trial?.timeoutMs ?? 0) : limitMs;
  if (serverMs === null || (!bounds && CALLER_MARGIN * timeoutMs < serverMs)) return { timeoutMs, trial };
  return { timeoutMs: Math.max(timeoutMs, roundUp(CALLER_MARGIN * serverMs)), trial: null };
}

interface Facts {
  all: readonly SeriesRow[];
  histories: ReadonlyMap<number, History>;
  callerRows: readonly CallerRow[];
  limits: ReadonlyMap<number, DeclaredLimit[]>;
  jobForms: ReadonlyMap<number, JobForm | null>;
}

function adviceFrom(
  server: NamedServer,
  { all, histories, callerRows, limits, jobForms }: Facts,
  now: number,
  only?: Subject,
): ToolAdvice[] {
  const callersOf = describeCallers(callerRows, now);
  // Whatever reports a hand-written job also reports the tools that it is behind.
  const guardOfTools = (): Guard =>
    all
      .flatMap(({ id, kind }) => (kind === 'tool' ? (limits.get(id) ?? []) : []))
      .filter(({ guard }) => guard !== 'client')
      .toSorted((a, b) => b.lastAt - a.lastAt)[0]?.guard ?? 'shim';
  const guardOfJob = (form: JobForm): Guard =>
    form === 'hand_written' ? guardOfTools() : form === 'registered' || form === 'server' ? 'shim' : form;
  const aboutJob = ({ id, holdMs, pollIntervalMs, waitTool }: SeriesRow, tally: Tally) => {
    // Single jobs are kept for less long than their figures. Only `registerJob` declares a hold.
    const form = jobForms.get(id) ?? (holdMs === null ? null : 'registered');
    const task = isTask(form);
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
      guards: form ? [guardOfJob(form)] : [],
      ...(task && { task }),
      ...(form === 'hand_written' && { handWritten: true }),
      ...adviseWaiting(tally, task ? undefined : binding),
    };
  };
  const aboutTool = (
    { id, declaredAt }: SeriesRow,
    tally: Tally,
    advice: Advice,
    { guards, limitMs }: InForce,
  ) => {
    const own = callersOf.get(id) ?? [];
    return {
      callers: own,
      pattern: patternOf(advice, tally),
      remarks: remarksOnTool(
        advice,
        tally,
        own,
        declaredAt !== null,
        guards[0] === 'client' ? limitMs : null,
      ),
    };
  };

  return all
    .filter((row) => isAdvised(row, only))
    .map((row): ToolAdvice => {
      const { name, budgetMs } = row;
      const inForce = inForceOf(row, limits.get(row.id));
      const { limitMs, limitsMs, bounds, guards } = inForce;
      const [kind, history] = [kindOf(row), histories.get(row.id)!];
      const { tally, from, shift } = chooseSamples(history.periods, now, kind);
      const past = history.periods.map((period) => period.tally);
      const adviseFor = (limit: Limit): Advice => advise(tally, { ...limit, budgetMs, kind, past });
      const advice = adviseFor({ limitMs, autoMaxMs: bounds?.maxMs, autoMinMs: bounds?.minMs });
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
        ...explained(advice, inForce, callersOf.get(row.id) ?? []),
        ...gainOf(advice, tally, kind),
        from: iso(from),
        shift: shift ? { direction: shift.direction, version: shift.version ?? null } : null,
        leftOut,
        incident: { calls: alerted ?? chronic, included: !alerted && chronic > 0 },
        frozen: history.isFrozen,
        auto: bounds !== null || (row.auto && guards[0] !== 'client'),
        bounds,
        limitsMs,
        guards,
        forCallers: forCallers(advice, inForce, adviseFor),
        budgetMs,
        firstProgress: firstProgressOf(tally),
        ...(kind === 'job' ? aboutJob(row, tally) : aboutTool(row, tally, advice, inForce)),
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
  const [histories, callerRows, limits, jobForms] = await Promise.all([
    readHistory(
      db,
      advised.map((row) => ({ ...row, kind: kindOf(row) })),
      now,
    ),
    db.select().from(callers).where(isAmong(callers.serverId, serverIds)),
    readDeclaredLimits(db, serverIds),
    advised.some(({ kind }) => kind === 'job') ? readJobForms(db, serverIds) : new Map<number, JobForm>(),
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
      limits,
      jobForms,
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
