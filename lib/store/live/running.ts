import { and, eq, inArray } from 'drizzle-orm';
import type { z } from 'zod';
import { idsOf } from '../../model/collections';
import {
  each,
  flag,
  maybeNumber,
  maybeText,
  named,
  number,
  object,
  outcome,
  progress,
  text,
  where,
} from '../../model/shapes';
import { MIN_SAMPLES } from '../../model/stats';
import { MINUTE, SECOND } from '../../model/time';
import { totalOf } from '../calls/pauses';
import type { Db } from '../db/database';
import { series } from '../db/schema';
import type { InstanceRow } from '../db/instance-schema';
import { readUsual, type Usual, usualSchema } from '../rollups/usual';
import type { NamedServer, ServerRow } from '../servers/find-server';
import { readWorkingInstances } from '../servers/instances';

const DEFAULT_LIMIT = 1_000;
const MIN_STUCK_MS = 10 * SECOND;
const STUCK_WITHOUT_HISTORY_MS = MINUTE;

const runningCallSchema = named(
  'RunningCall',
  object({
    ...where,
    ...progress,
    ...each(text, 'id', 'tool', 'instance'),
    client: maybeText,
    elapsedMs: number.describe("The server's own time so far, without waits for the caller or freezes."),
    callerWaitMs: number.describe("How long it has waited for its caller's input, in all."),
    limitMs: maybeNumber,
    quietMs: number.describe('Since the last progress, or since the start if there was none.'),
    ...each(flag, 'stuck', 'wait', 'waitingForCaller'),
    usual: usualSchema.nullable(),
    cutOff: outcome.nullable().describe('How the call ended for its caller, while its handler works on.'),
  }),
);
export type RunningCall = z.infer<typeof runningCallSchema>;

export const runningSchema = object({
  ...each(runningCallSchema.array(), 'calls', 'overruns'),
  unlisted: number.describe('How many more are running, past `limit` or past what a heartbeat lists.'),
});
export type Running = z.infer<typeof runningSchema>;

/** The p99 of a few successes is rough, so a young tool gets a minute at least. */
function isStuck(quietMs: number, usual: Usual | null): boolean {
  const minMs = usual && usual.samples >= MIN_SAMPLES ? MIN_STUCK_MS : STUCK_WITHOUT_HISTORY_MS;
  return quietMs > Math.max(minMs, 3 * (usual?.p99Ms ?? 0));
}

const toolKey = (serverId: number, tool: string): string => `${serverId} ${tool}`;

async function usualOfTools(
  db: Db,
  calls: { serverId: number; tool: string }[],
  now: number,
): Promise<Map<string, Usual | undefined>> {
  if (calls.length === 0) return new Map();
  const serverIds = [...new Set(calls.map((call) => call.serverId))];
  const names = [...new Set(calls.map((call) => call.tool))];
  const tools = await db
    .select()
    .from(series)
    .where(and(inArray(series.serverId, serverIds), eq(series.kind, 'tool'), inArray(series.name, names)));
  const usual = await readUsual(db, tools, now);
  return new Map(tools.map((tool) => [toolKey(tool.serverId, tool.name), usual.get(tool.id)]));
}

/** Lists the calls in the instances' heartbeats, aged to `now`, longest first. */
export async function runningOn(
  db: Db,
  servers: readonly NamedServer[],
  instances: readonly InstanceRow[],
  now: number,
  /** Which calls get their `usual`. */
  compare: 'all' | 'suspects',
): Promise<Omit<Running, 'unlisted'>> {
  const byId = new Map(servers.map((server) => [server.id, server]));
  const reported = instances.flatMap(({ serverId, instance, arrivedAt, calls }) => {
    const age = Math.max(0, now - arrivedAt);
    return calls.map((call) => {
      const ownMs = Math.max(0, call.elapsedMs - totalOf(call));
      // Only what the instance saw can make a call stuck: once it stops reporting, nothing is known.
      const seenQuietMs =
        call.wait || call.outcome || call.waitingForCaller ? 0 : (call.progressAgeMs ?? ownMs);
      return { ...call, serverId, instance, age, ownMs, seenQuietMs };
    });
  });
  const compared = reported.filter((call) => compare === 'all' || call.seenQuietMs > MIN_STUCK_MS);
  const usualOf = await usualOfTools(db, compared, now);

  const all = reported
    .map((call): RunningCall => {
      const { name: server, environment } = byId.get(call.serverId)!;
      const {
        tool,
        instance,
        client,
        limitMs,
        progress,
        total,
        message,
        wait,
        waitingForCaller = false,
      } = call;
      const ownAge = waitingForCaller ? 0 : call.age;
      const usual = usualOf.get(toolKey(call.serverId, tool)) ?? null;
      return {
        id: call.spanId,
        server,
        environment,
        tool,
        instance,
        client,
        elapsedMs: Math.round(call.ownMs + ownAge),
        callerWaitMs: Math.round((call.callerWaitMs ?? 0) + call.age - ownAge),
        limitMs,
        progress,
        total,
        message,
        quietMs: Math.round((call.progressAgeMs ?? call.ownMs) + ownAge),
        stuck: isStuck(call.seenQuietMs, usual),
        usual,
        wait,
        waitingForCaller,
        cutOff: call.outcome,
      };
    })
    .toSorted((a, b) => b.elapsedMs - a.elapsedMs);
  return { calls: all.filter((call) => !call.cutOff), overruns: all.filter((call) => call.cutOff) };
}

export const unlistedOn = (instances: readonly InstanceRow[]): number =>
  instances.reduce((sum, { callsUnlisted }) => sum + callsUnlisted, 0);

/** A list that must be cut keeps its stuck calls, and then the longest. */
export async function listRunning(
  db: Db,
  servers: readonly ServerRow[],
  now: number,
  limit = DEFAULT_LIMIT,
): Promise<Running> {
  const instances = await readWorkingInstances(db, idsOf(servers));
  const all = await runningOn(db, servers, instances, now, 'all');
  const kept = new Set(all.calls.toSorted((a, b) => Number(b.stuck) - Number(a.stuck)).slice(0, limit));
  const [calls, overruns] = [all.calls.filter((call) => kept.has(call)), all.overruns.slice(0, limit)];
  const cut = all.calls.length - calls.length + all.overruns.length - overruns.length;
  return { calls, overruns, unlisted: cut + unlistedOn(instances) };
}
