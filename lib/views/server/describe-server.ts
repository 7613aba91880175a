import { eq } from 'drizzle-orm';
import { z } from 'zod';
import { OTHER } from '../../model/names';
import type { AlertConfig } from '../../alerts/settings/setup';
import { figuresOf, type Stats, statsSchema } from '../../model/figures';
import { frame, frameOf } from '../../model/frame';
import { each, flag, maybeNumber, maybeText, named, number, object, text, time } from '../../model/shapes';
import { badIn, share } from '../../model/stats';
import { ALL_TOOLS, emptyTally } from '../../model/tally';
import { iso, type Range } from '../../model/time';
import type { Db } from '../../store/db/database';
import { instancePhase, type InstanceRow, series } from '../../store/db/schema';
import { readRuns, versionsOf } from '../../store/deploys/runs';
import { circuitChangeSchema, readCircuitHistory } from '../../store/live/circuit-history';
import { circuitSchema, isRefusing } from '../../store/live/circuits';
import { widen } from '../../store/rollups/grains';
import { readTaskKinds } from '../../store/jobs/task-kinds';
import { readTallies } from '../../store/rollups/read';
import type { ServerRow } from '../../store/servers/find-server';
import { assess, conditionSchema } from '../fleet/assess';
import { missingCalls } from '../status/describe-status';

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

const instanceSchema = object({
  instance: text,
  phase: z.enum(instancePhase.enumValues),
  ...each(maybeText, 'version', 'transport'),
  ephemeral: flag,
  ...each(number, 'callsReported', 'spansDropped'),
  missingCalls: number.describe('Calls that were reported, and lost on the way.'),
  lastHeartbeatAt: time,
});
export type Instance = z.infer<typeof instanceSchema>;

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
    circuits: circuitSchema.array(),
    circuitHistory: circuitChangeSchema.array(),
    instances: instanceSchema.array(),
  }),
);
export type ServerDetail = z.infer<typeof serverDetailSchema>;

function describeInstance(row: InstanceRow): Instance {
  const { instance, phase, version, transport, ephemeral, callsReported, spansDropped, arrivedAt } = row;
  return {
    instance,
    phase,
    version,
    transport,
    ephemeral,
    callsReported: Math.max(0, callsReported - (row.probeCalls ?? 0)),
    spansDropped,
    missingCalls: missingCalls(row),
    lastHeartbeatAt: iso(arrivedAt),
  };
}

export async function describeServer(
  db: Db,
  server: ServerRow,
  asked: Range,
  now: number,
  config?: AlertConfig,
): Promise<ServerDetail> {
  const range = widen(asked, now);
  const [rows, [assessment], circuitHistory, taskKinds] = await Promise.all([
    readTallies(db, { serverIds: [server.id], range }),
    assess(db, [server], range, now, config),
    readCircuitHistory(db, server.id, range),
    readTaskKinds(db, server.id),
  ]);
  // The names are read second, so that every series in the tallies has its name.
  const names = await db.select().from(series).where(eq(series.serverId, server.id)).orderBy(series.name);
  const { condition, circuits, instances } = assessment!;

  const tallies = new Map(rows.map((row) => [row.seriesId, row.tally]));
  const statsOf = ({ id, name }: { id: number; name: string }): Stats => ({
    name,
    environment: server.environment,
    ...figuresOf(tallies.get(id) ?? emptyTally()),
  });
  const refusing = new Set(circuits.filter(isRefusing).map((circuit) => circuit.tool));
  const trouble = (tool: Stats): number =>
    (refusing.has(tool.name) ? 2 : 0) + (share(badIn(tool.outcomes), tool.calls) ?? -1);
  const tools = names
    .filter(({ kind }) => kind === 'tool')
    .map((tool): ToolStats => ({ ...statsOf(tool), limitMs: tool.limitMs, wait: tool.wait }));

  return {
    ...frameOf(range, now),
    ...statsOf({ id: ALL_TOOLS, name: server.name }),
    ...condition,
    retired: (server.retiredAt ?? -1) >= (server.lastSeenAt ?? 0),
    versions: versionsOf(await readRuns(db, server.id)),
    tools: tools.toSorted((a, b) => trouble(b) - trouble(a)),
    jobs: names
      .filter(({ kind }) => kind === 'job')
      .map((job) => ({
        ...statsOf(job),
        limitMs: job.limitMs,
        holdMs: job.holdMs,
        pollIntervalMs: job.pollIntervalMs,
        task: taskKinds.includes(job.id),
      }))
      // A task that reaches another instance first passes through this kind, until its start names it.
      .filter(({ name, calls }) => name !== OTHER || calls > 0),
    methods: names
      .filter(({ kind }) => kind === 'method')
      .map(statsOf)
      .filter((method) => method.calls > 0),
    circuits,
    circuitHistory,
    instances: instances.map(describeInstance),
  };
}
