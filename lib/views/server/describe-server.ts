import { eq } from 'drizzle-orm';
import type { z } from 'zod';
import { compareNames, groupBy } from '../../model/collections';
import { OTHER } from '../../model/names';
import type { AlertConfig } from '../../alerts/settings/setup';
import { figuresOf, type Stats, statsSchema } from '../../model/figures';
import { frame, frameOf } from '../../model/frame';
import { each, flag, maybeNumber, maybeText, named, number, object, text } from '../../model/shapes';
import { badIn, share } from '../../model/stats';
import { ALL_TOOLS, emptyTally } from '../../model/tally';
import type { Range } from '../../model/time';
import type { Db } from '../../store/db/database';
import { series } from '../../store/db/schema';
import { readRuns, versionsOf } from '../../store/deploys/runs';
import { circuitChangeSchema, readCircuitHistory } from '../../store/live/circuit-history';
import { circuitSchema, circuitsOf, isRefusing } from '../../store/live/circuits';
import { type InstanceCount, sumOfCounts } from '../../store/live/instance-counts';
import { widen } from '../../store/rollups/grains';
import { isTask, readJobForms } from '../../store/jobs/job-forms';
import { recall } from '../../store/rollups/remember';
import { hasRetired, type ServerRow } from '../../store/servers/find-server';
import { assess, conditionSchema } from '../fleet/assess';
import { describeInstance, instanceSchema, readFirstInstances, readLosses } from './list-instances';
import { isNarrowed, type Narrowing, readServerTallies } from './read-tallies';

export const toolStatsSchema = statsSchema.extend({
  limitMs: maybeNumber.describe("The deadline that the tool's newest call declared."),
  wait: flag,
});
export type ToolStats = z.infer<typeof toolStatsSchema>;

const jobStatsSchema = statsSchema.extend({
  ...each(maybeNumber, 'limitMs', 'holdMs', 'pollIntervalMs'),
  task: flag.describe('Whether its jobs are native tasks that were observed.'),
});
export type JobStats = z.infer<typeof jobStatsSchema>;

export const serverDetailSchema = named(
  'Server',
  object({
    ...frame,
    ...statsSchema.shape,
    ...conditionSchema.shape,
    retired: flag,
    versions: text.array().describe('Those of the last 35 days, the most recently begun first.'),
    tools: toolStatsSchema.array(),
    jobs: jobStatsSchema
      .array()
      .describe(
        "Each kind of job, whose `calls` are the jobs that ended. They are in none of the server's figures.",
      ),
    methods: statsSchema
      .array()
      .describe("Requests other than tool calls. They are in none of the server's figures."),
    circuits: circuitSchema
      .array()
      .describe('Those of at most 100 instances, the refusing ones first. `toolCircuits` counts all.'),
    circuitHistory: circuitChangeSchema.array(),
    instances: instanceSchema.array().describe('The first 100. The route for instances lists the rest.'),
    losses: instanceSchema
      .pick({ spansDropped: true, missingCalls: true })
      .describe('Of all instances together.'),
    instancesByVersion: object({ version: maybeText, ...each(number, 'live', 'silent') }).array(),
  }),
);
export type ServerDetail = z.infer<typeof serverDetailSchema>;

function byVersion(counts: readonly InstanceCount[]): ServerDetail['instancesByVersion'] {
  return Array.from(
    groupBy(counts, ({ version }) => version),
    ([version, own]) => ({
      version,
      live: sumOfCounts(own.filter(({ isSilent }) => !isSilent)),
      silent: sumOfCounts(own.filter(({ isSilent }) => isSilent)),
    }),
  ).toSorted(
    (a, b) => b.live + b.silent - a.live - a.silent || compareNames(a.version ?? '', b.version ?? ''),
  );
}

export async function describeServer(
  db: Db,
  server: ServerRow,
  asked: Range,
  now: number,
  config?: AlertConfig,
  /** It narrows the figures, but not the status or what is live. */
  only: Narrowing = {},
): Promise<ServerDetail> {
  const range = widen(asked, now);
  const [rows, { assessments }, circuitHistory, jobForms, losses] = await Promise.all([
    readServerTallies(db, server.id, { range, only }, now),
    recall(db, [server.id], now).then((remember) => assess(db, remember, [server], range, now, config)),
    readCircuitHistory(db, server.id, range),
    readJobForms(db, [server.id]),
    readLosses(db, server.id, now),
  ]);
  // The names are read second, so that every series in the tallies has its name.
  const names = await db.select().from(series).where(eq(series.serverId, server.id)).orderBy(series.name);
  const { condition, live } = assessments[0]!;
  const refusing = new Set(live.circuits.filter(isRefusing).map((circuit) => circuit.tool));
  const has = {
    instances: live.counts.instances.length > 0,
    circuits: live.circuits.length > 0,
    refusing: refusing.size > 0,
  };
  const first = await readFirstInstances(db, server.id, has, now);

  const tallies = new Map(rows.map((row) => [row.seriesId, row.tally]));
  const statsOf = ({ id, name }: { id: number; name: string }): Stats => ({
    name,
    environment: server.environment,
    ...figuresOf(tallies.get(id) ?? emptyTally()),
  });
  const trouble = (tool: Stats): number =>
    (refusing.has(tool.name) ? 2 : 0) + (share(badIn(tool.outcomes), tool.calls) ?? -1);
  const tools = names
    .filter(({ kind }) => kind === 'tool')
    .map((tool): ToolStats => ({ ...statsOf(tool), limitMs: tool.limitMs, wait: tool.wait }));

  return {
    ...frameOf(range, now),
    ...statsOf({ id: ALL_TOOLS, name: server.name }),
    ...condition,
    retired: hasRetired(server),
    versions: versionsOf(await readRuns(db, server.id)),
    tools: tools.toSorted((a, b) => trouble(b) - trouble(a)),
    jobs: names
      .filter(({ kind }) => kind === 'job' && !isNarrowed(only))
      .map((job) => ({
        ...statsOf(job),
        limitMs: job.limitMs,
        holdMs: job.holdMs,
        pollIntervalMs: job.pollIntervalMs,
        task: isTask(jobForms.get(job.id)),
      }))
      // A task that reaches another instance first passes through this kind, until its start names it.
      .filter(({ name, calls }) => name !== OTHER || calls > 0),
    methods: names
      .filter(({ kind }) => kind === 'method')
      .map(statsOf)
      .filter((method) => method.calls > 0),
    circuits: circuitsOf(first.withCircuits, server.environment),
    circuitHistory,
    instances: first.own.map(describeInstance),
    losses,
    instancesByVersion: byVersion(live.counts.instances),
  };
}
