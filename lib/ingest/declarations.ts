/** Stores what spans say about their server and tool, as opposed to one call. The newest span wins. */
import { isTaskMethod } from '../../protocol/conventions';
import { keysWith } from '../model/collections';
import { HOUR } from '../model/time';
import { MERGE, updateRows } from '../store/db/bulk';
import type { Db } from '../store/db/database';
import { series, servers } from '../store/db/schema';
import type { SpanRow } from '../store/db/span-schema';
import type { JobUpdate } from '../store/jobs/fold';
import type { ServerRow } from '../store/servers/find-server';
import type { LimitSighting } from '../store/tuning/declared-limits';
import type { Origin, Subject } from './item';

// A call that arrives later than this is back-fill, whose end must not look like traffic that stopped.
const BACK_FILL_MS = HOUR;
const UNKNOWN = keysWith(null, 'syntheticUntil', 'lastCallAt', 'clockBehindMs', 'clockBehindAt');

export type ServerOrigin = [serverId: number, origin: Origin, reports: boolean, isCall: boolean];
type ServerUpdate = Pick<ServerRow, 'id' | 'version' | 'reports' | keyof typeof UNKNOWN> & {
  lastSeenAt: number;
};

export async function updateServers(tx: Db, origins: readonly ServerOrigin[], now: number): Promise<void> {
  const newest = new Map<number, ServerUpdate>();
  for (const [id, { at, version, synthetic, clockBehindMs }, reports, isCall] of origins) {
    const seen = newest.get(id) ?? { id, version, lastSeenAt: at, reports: false, ...UNKNOWN };
    seen.reports ||= reports;
    if (at >= seen.lastSeenAt) seen.version = version ?? seen.version;
    seen.lastSeenAt = Math.max(at, seen.lastSeenAt);
    if (synthetic) seen.syntheticUntil = Math.max(at, seen.syntheticUntil ?? at);
    else if (isCall && at > now - BACK_FILL_MS) seen.lastCallAt = Math.max(at, seen.lastCallAt ?? at);
    if (clockBehindMs) Object.assign(seen, { clockBehindMs, clockBehindAt: now });
    newest.set(id, seen);
  }
  await updateRows(tx, servers, [...newest.values()], ['id'], {
    version: (old, given) =>
      `case when servers.last_seen_at > given.last_seen_at then ${old} else coalesce(${given}, ${old}) end`,
    ...keysWith(MERGE.greatest, 'lastSeenAt', 'syntheticUntil', 'lastCallAt', 'clockBehindAt'),
    clockBehindMs: MERGE.unlessNull,
    reports: (old, given) => `${old} or ${given}`,
  });
}

const unlessOlder = (old: string, given: string): string =>
  `case when series.declared_at > given.declared_at then ${old} else ${given} end`;
const DECLARED = { limitMs: unlessOlder, auto: unlessOlder, declaredAt: MERGE.greatest };

export type Declaration = [call: SpanRow, declared: NonNullable<Subject['declared']>];

export async function updateLimits(tx: Db, declarations: readonly Declaration[]): Promise<void> {
  const newest = new Map<number | null, Declaration>();
  for (const one of declarations) {
    const [{ seriesId, endedAt }] = one;
    if (endedAt >= (newest.get(seriesId)?.[0].endedAt ?? 0)) newest.set(seriesId, one);
  }
  const rows = Array.from(newest, ([id, [{ limitMs, wait, endedAt }, declared]]) => ({
    id,
    limitMs,
    wait,
    declaredAt: endedAt,
    ...declared,
  }));
  await updateRows(tx, series, rows, ['id'], { ...DECLARED, budgetMs: unlessOlder, wait: unlessOlder });
}

// A caller's deadline for a task is its own, and a job that is served as a task declares its settings itself.
const speaksForServer = ({ line, served }: JobUpdate): boolean => line.observer !== 'client' && !served;
// A later span repeats the deadline that its job began with, which may have changed since.
const beginsJob = ({ line }: JobUpdate): boolean => line.event === 'queued' || line.event === 'start';

export const limitsOfJobs = (updates: readonly JobUpdate[]): LimitSighting[] =>
  updates
    .filter((update) => speaksForServer(update) && beginsJob(update))
    .map(
      ({
        serverId,
        seriesId,
        limitMs,
        autoMinMs: minMs,
        autoMaxMs: maxMs,
        line: { observer, instance, at },
      }) => {
        const guard = observer === null || observer === 'server' ? 'shim' : observer;
        return { serverId, seriesId, guard, limitMs, minMs, maxMs, instance, at };
      },
    );

export async function updateJobSettings(tx: Db, updates: readonly JobUpdate[]): Promise<void> {
  const newest = new Map<number, Record<keyof typeof merges | 'id', unknown>>();
  const merges = {
    ...DECLARED,
    holdMs: unlessOlder,
    pollIntervalMs: unlessOlder,
    waitTool: MERGE.unlessNull,
  };
  for (const update of updates.toSorted((a, b) => a.line.at - b.line.at)) {
    const { seriesId: id, limitMs, holdMs, pollIntervalMs, auto, line } = update;
    if (!speaksForServer(update)) continue;
    const last = newest.get(id);
    const waitTool = line.event === 'wait' && !isTaskMethod(line.tool) ? line.tool : (last?.waitTool ?? null);
    const isNewJob = beginsJob(update);
    const declaredAt = isNewJob ? line.at : 0;
    if (last && !isNewJob) last.waitTool = waitTool;
    else newest.set(id, { id, limitMs, holdMs, pollIntervalMs, auto, declaredAt, waitTool });
  }
  await updateRows(tx, series, [...newest.values()], ['id'], merges);
}
