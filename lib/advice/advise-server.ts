import { eq } from 'drizzle-orm';
import { entries, size } from '../model/histogram';
import { OTHER } from '../model/names';
import type { Tally } from '../model/tally';
import { DAY, iso } from '../model/time';
import { type Caller, describeCallers } from '../store/callers/describe-callers';
import type { Db } from '../store/db/database';
import { series } from '../store/db/schema';
import { callers } from '../store/db/tuning-schema';
import type { ServerRow } from '../store/servers/find-server';
import { type Advice, advise } from './advise';
import { adviseWaiting, unlessKnownToShim, type WaitAdvice } from './advise-waiting';
import { type Pattern, patternOf, type Remark, remarksOnJob, remarksOnTool } from './findings';
import { type Gain, gainOf } from './gain';
import { observationsOf, quantileOf } from './observations';
import { readHistory } from './read-history';
import type { Direction } from './shift';
import type { Distribution } from './what-if';
import { chooseWindow, type Window } from './window';

type SeriesRow = typeof series.$inferSelect;

/** Only a job has the advice on waiting. */
export interface ToolAdvice extends Advice, Gain, Partial<WaitAdvice> {
  kind: 'tool' | 'job';
  name: string;
  server: string;
  environment: string;
  /** Where the samples begin. */
  from: string;
  /** Set if older calls were dropped for being different. */
  shift: { direction: Direction; version: string | null } | null;
  incident: Window['incident'];
  /** An incident is under way, so a running server keeps its values. */
  frozen: boolean;
  /** The server follows the advice by itself. */
  auto: boolean;
  budgetMs: number | null;
  callers: Caller[];
  pattern: Pattern | null;
  firstProgress: { calls: number; p50Ms: number; p99Ms: number } | null;
  remarks: Remark[];
  /** A job's other two numbers, as they are now. */
  inForce?: { holdMs: number | null; pollIntervalMs: number | null; waitTool: string | null };
  /** Only when one tool or job is asked for. */
  distribution?: Distribution;
}

function firstProgressOf({ firstProgress }: Tally): ToolAdvice['firstProgress'] {
  const [p50Ms, p99Ms] = [quantileOf(firstProgress, 0.5), quantileOf(firstProgress, 0.99)];
  return p50Ms === null || p99Ms === null ? null : { calls: size(firstProgress), p50Ms, p99Ms };
}

function distributionOf(tally: Tally): Distribution {
  const { finished, censored } = observationsOf(tally);
  return { finished: entries(finished), censored: entries(censored) };
}

/** Advice for each tool and kind of job, or for one. A wait tool has none: its duration is chosen, not suffered. */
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
  const history = await readHistory(
    db,
    server.id,
    advised.map(({ id }) => id),
    now,
  );
  const callerRows = await db.select().from(callers).where(eq(callers.serverId, server.id));
  const callersOf = describeCallers(callerRows, now);

  const aboutJob = ({ holdMs, pollIntervalMs, waitTool }: SeriesRow, tally: Tally) => {
    const wait = all.find(({ kind, name }) => kind === 'tool' && name === waitTool);
    const own = (wait && callersOf.get(wait.id)) ?? [];
    const binding = holdMs === null ? own : own.map(unlessKnownToShim);
    const left = callerRows
      .flatMap(({ seriesId, departures }) => (seriesId === wait?.id ? departures : []))
      .filter(([at]) => at > now - DAY).length;
    return {
      callers: own,
      pattern: 'job' as const,
      remarks: remarksOnJob(tally, binding, { holdMs, left }),
      inForce: { holdMs, pollIntervalMs, waitTool },
      ...adviseWaiting(tally, binding),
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
    const { tally, from, shift, incident } = chooseWindow(history.slices.get(row.id) ?? [], now);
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
