import { and, eq, inArray, type SQL, sql } from 'drizzle-orm';
import { type CallChange, changesBetween } from '../calls/store-spans';
import { hasKeyIn, selectRows, upsertRows } from '../db/bulk';
import type { Db } from '../db/database';
import { jobEvents, type JobRow, jobs } from '../db/job-schema';
import { countedAs, fold, type JobUpdate } from './fold';

const KEY = ['serverId', 'id'] as const;
const keyOf = (serverId: number, id: string): string => `${serverId} ${id}`;

/** Stores the spans that are new, and returns what they change. The caller must hold the servers' locks. */
export async function storeJobs(tx: Db, updates: readonly JobUpdate[], now: number): Promise<CallChange[]> {
  if (updates.length === 0) return [];
  const lines = updates.map(({ serverId, line }) => ({ serverId, ...line }));
  const inserted = await tx
    .insert(jobEvents)
    .select(selectRows(jobEvents, lines))
    .onConflictDoNothing()
    .returning({ serverId: jobEvents.serverId, id: jobEvents.jobId, spanId: jobEvents.spanId });
  if (inserted.length === 0) return [];

  const stored = await tx
    .select()
    .from(jobs)
    .where(hasKeyIn(jobs, KEY, inserted));
  const before = new Map(stored.map((job) => [keyOf(job.serverId, job.id), job]));
  const fresh = new Set(inserted.map(({ serverId, id, spanId }) => keyOf(serverId, id) + spanId));
  const after = new Map<string, JobRow>();
  for (const update of updates) {
    const key = keyOf(update.serverId, update.line.jobId);
    if (fresh.delete(key + update.line.spanId))
      after.set(key, fold(after.get(key) ?? before.get(key), update, now));
  }
  await upsertRows(tx, jobs, [...after.values()], KEY);
  return [...after].flatMap(([key, job]) => {
    const was = before.get(key);
    return changesBetween(was && countedAs(was), countedAs(job));
  });
}

/** The changes that take back those of these jobs of `from` which `to` has too, as when a guard gave a task's server another name. */
export async function uncountShared(tx: Db, from: number, to: number, ids: string[]): Promise<CallChange[]> {
  const kept = tx
    .select({ id: jobs.id })
    .from(jobs)
    .where(and(eq(jobs.serverId, to), inArray(jobs.id, ids)));
  const shared = await tx
    .select()
    .from(jobs)
    .where(and(eq(jobs.serverId, from), inArray(jobs.id, kept)));
  return shared.flatMap((job) => changesBetween(countedAs(job), undefined));
}

/** Selects jobs that are unfinished, and not known to be lost. */
export const isActiveJob: SQL = sql`(${jobs.outcome} is null and (${jobs.lostAt} is null or ${jobs.lostAt} < ${jobs.ownedAt}))`;
