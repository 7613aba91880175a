/**
 * A summary holds a busy server's calls of five minutes or an hour, counted by kind. Ingest deletes one whose calls it
 * changes, and a reader goes to the calls themselves wherever there is none. So a summary is never out of date.
 */
import { randomUUID } from 'node:crypto';
import { and, eq, isNotNull, type SQL, sql } from 'drizzle-orm';
import { chunksOf, pick } from '../../model/collections';
import { compact, Encoded } from '../../model/histogram';
import { floorTo, HOUR, MINUTE, type Range } from '../../model/time';
import { hasKeyIn, upsertRows } from '../db/bulk';
import { within } from '../db/conditions';
import type { Db } from '../db/database';
import { callSummaries } from '../db/derived-schema';
import { lock } from '../db/locks';
import { countFirstCalls, type KindCount, KindCounter } from './kinds';
import type { CallChange } from './store-spans';

export const NARROW_MS = 5 * MINUTE;
/** A stretch gets no summary until this long after its end. */
export const SETTLED_MS = 5 * MINUTE;
// Newer calls can be in no summary, unless replicas' clocks differ by minutes.
const RECENT_MS = MINUTE;
const CALLS_PER_STEP = 5_000;
const SUMMARIES_PER_STEP = 3;

const KEY = ['serverId', 'bucket', 'widthMs'] as const;
export type SummaryKey = Record<(typeof KEY)[number], number>;

/** A kind, its count and total duration, and how many bytes of the histograms that follow are its own. */
type Line = [key: string, calls: number, sumMs: number, bytes: number];

function textOf(counts: readonly KindCount[]): string {
  const histograms = counts.map(({ durations }) => compact(durations));
  const lines = counts.map(({ key, calls, sumMs }, at): Line => [key, calls, sumMs, histograms[at]!.length]);
  return JSON.stringify([lines, Buffer.concat(histograms).toString('base64')]);
}

function countsIn(text: string, step: string): KindCount[] {
  const [lines, base64] = JSON.parse(text) as [Line[], string];
  const histograms = Buffer.from(base64, 'base64');
  let at = 0;
  return lines.map(([key, calls, sumMs, bytes]) => ({
    key: key + step,
    calls,
    sumMs,
    durations: new Encoded(histograms, at, (at += bytes)),
  }));
}

const writtenIn = (serverId: number, range: Range): SQL =>
  and(
    eq(callSummaries.serverId, serverId),
    within(callSummaries.bucket, range),
    isNotNull(callSummaries.groups),
  )!;

/** The summaries that begin in a range, oldest and widest first. */
export function listSummaries(db: Db, serverId: number, range: Range): Promise<SummaryKey[]> {
  return db
    .select(pick(callSummaries, ...KEY))
    .from(callSummaries)
    .where(writtenIn(serverId, range))
    .orderBy(callSummaries.bucket, sql`${callSummaries.widthMs} desc`);
}

/** Counts all of a server's calls in a range, as a whole or in steps. */
export async function countCalls(
  db: Db,
  serverId: number,
  range: Range,
  stepMs?: number,
): Promise<KindCount[]> {
  const counter = new KindCounter();
  let done = range.from;
  const countUpTo = async (to: number): Promise<void> => {
    while (done < to) {
      const { counts, until } = await countFirstCalls(
        db,
        serverId,
        { from: done, to },
        CALLS_PER_STEP,
        stepMs,
      );
      counter.add(counts);
      done = until;
    }
  };

  const chosen: SummaryKey[] = [];
  for (const one of range.to - range.from < NARROW_MS ? [] : await listSummaries(db, serverId, range)) {
    const last = chosen.at(-1);
    const isInOneStep = !stepMs || one.bucket + one.widthMs <= floorTo(one.bucket, stepMs) + stepMs;
    if (
      isInOneStep &&
      one.bucket + one.widthMs <= range.to &&
      (!last || one.bucket >= last.bucket + last.widthMs)
    )
      chosen.push(one);
  }
  for (const keys of chunksOf(chosen, SUMMARIES_PER_STEP)) {
    const these = { from: keys[0]!.bucket, to: keys.at(-1)!.bucket + 1 };
    const rows = await db
      .select()
      .from(callSummaries)
      .where(and(writtenIn(serverId, these), hasKeyIn(callSummaries, KEY, keys)))
      .orderBy(callSummaries.bucket);
    for (const { bucket, widthMs, groups } of rows) {
      await countUpTo(bucket);
      counter.add(countsIn(groups!, stepMs ? ` ${floorTo(bucket, stepMs)}` : ''));
      done = bucket + widthMs;
    }
  }
  await countUpTo(range.to);
  return counter.counts;
}

export async function writeSummary(db: Db, key: SummaryKey): Promise<void> {
  const { serverId, bucket, widthMs } = key;
  const writer = randomUUID();
  // The row is there before the calls are read, so that ingest deletes it if they change meanwhile.
  await db.transaction(async (tx) => {
    await lock(tx, 'server', [serverId]);
    await upsertRows(tx, callSummaries, [{ ...key, writer, groups: null }], KEY);
  });
  const groups = textOf(await countCalls(db, serverId, { from: bucket, to: bucket + widthMs }));
  const isOwn = and(
    ...KEY.map((name) => eq(callSummaries[name], key[name])),
    eq(callSummaries.writer, writer),
  );
  await db.update(callSummaries).set({ groups }).where(isOwn);
}

/** The caller must hold the servers' locks. */
export async function dropOutdatedSummaries(
  tx: Db,
  changes: readonly CallChange[],
  now: number,
): Promise<void> {
  const keys = new Map<string, SummaryKey>();
  for (const {
    call: { serverId, endedAt },
  } of changes) {
    if (endedAt > now - RECENT_MS) continue;
    for (const widthMs of [NARROW_MS, HOUR]) {
      const bucket = floorTo(endedAt, widthMs);
      keys.set(`${serverId} ${bucket} ${widthMs}`, { serverId, bucket, widthMs });
    }
  }
  if (keys.size > 0) await tx.delete(callSummaries).where(hasKeyIn(callSummaries, KEY, [...keys.values()]));
}
