/** Puts stored error and progress text through today's cleaning, since 0.1.0 let arguments and some secrets in. */
import { and, eq, gt, isNotNull, lte, or, sql } from 'drizzle-orm';
import type { PgColumn } from 'drizzle-orm/pg-core';
import { scrub } from '../../../protocol/scrub';
import { errorTypeOf, wordingOf } from '../../model/foreign-error';
import { incidentRecords } from '../db/alert-schema';
import { MERGE, unnest, updateRows } from '../db/bulk';
import type { Db } from '../db/database';
import { jobEvents, jobs } from '../db/job-schema';
import { pendingUpgrades } from '../db/schema';
import { SPAN_KEY, spans, type StoredSpan } from '../db/span-schema';

// Each statement is short, so that ingest and alerts go on beside it.
const SPANS_PER_STEP = 10_000;
const TEXTS_PER_STEP = 5_000;
const PENDING = eq(pendingUpgrades.name, 'clean_texts');
/** An incident's examples outlive their spans, so only the form of an instance's id shows that a shim sent one. */
const SHIM_INSTANCE = /-\d+-[\da-f]{6}$/;

const cleanError = (error: string | null, byShim: boolean): string | null =>
  (error && (byShim ? scrub(error) : wordingOf(error))) || null;

function cleaned(row: StoredSpan): StoredSpan {
  const { layer, role, blind, details } = row;
  // The wrapper is the one proxy that sees timeouts.
  const byShim = layer === 'shim' || (layer === 'proxy' && role !== 'client' && !blind);
  return {
    ...row,
    error: cleanError(row.error, byShim),
    details: details && {
      ...details,
      message: details.message && scrub(details.message),
      errorType: errorTypeOf(details.errorType ?? '') || undefined,
    },
  };
}

async function cleanSpans(db: Db, signal?: AbortSignal): Promise<void> {
  const { traceId, error, details } = spans;
  for (let after: string | undefined = '0'.repeat(32); after && !signal?.aborted;) {
    const [last]: { traceId: string }[] = await db
      .select({ traceId })
      .from(spans)
      .where(gt(traceId, after))
      .orderBy(traceId)
      .offset(SPANS_PER_STEP)
      .limit(1);
    const step = and(gt(traceId, after), last && lte(traceId, last.traceId));
    const rows = await db
      .select()
      .from(spans)
      .where(and(step, or(isNotNull(error), isNotNull(details))));
    const changed = rows.map(cleaned).filter((row, at) => JSON.stringify(row) !== JSON.stringify(rows[at]));
    await updateRows(db, spans, changed, SPAN_KEY, { error: MERGE.replace, details: MERGE.replace }, step);
    after = last?.traceId;
  }
}

async function scrubColumn(db: Db, column: PgColumn): Promise<void> {
  const texts = await db
    .selectDistinct({ text: sql<string>`${column}` })
    .from(column.table)
    .where(isNotNull(column));
  const changed = texts
    .map(({ text }) => ({ text, clean: scrub(text) }))
    .filter(({ text, clean }) => text !== clean);
  while (changed.length > 0)
    await db.execute(sql`
      update ${column.table} set ${sql.identifier(column.name)} = given.clean
      from ${unnest({ text: column, clean: column }, changed.splice(0, TEXTS_PER_STEP))} as given(text, clean) where ${column} = given.text`);
}

async function cleanIncidents(db: Db): Promise<void> {
  const { alertId, story } = incidentRecords;
  const records = await db
    .select({ alertId, examples: sql<string>`(${story} -> 'examples')::text` })
    .from(incidentRecords);
  for (const record of records) {
    const examples = JSON.parse(record.examples) as { error: string | null; instance: string | null }[];
    const clean = examples.map((call) => ({
      ...call,
      error: cleanError(call.error, SHIM_INSTANCE.test(call.instance ?? '')),
    }));
    if (clean.some(({ error }, at) => error !== examples[at]!.error))
      await db
        .update(incidentRecords)
        .set({ story: sql`jsonb_set(${story}, '{examples}', ${JSON.stringify(clean)}::text::jsonb)` })
        .where(eq(alertId, record.alertId));
  }
}

/** The cleaning can be stopped and begun again, since it goes through every row. */
export async function cleanStoredTexts(db: Db, signal?: AbortSignal): Promise<void> {
  await cleanSpans(db, signal);
  for (const column of [jobs.error, jobs.message, jobEvents.message])
    if (!signal?.aborted) await scrubColumn(db, column);
  // Incidents come last, since one that is recorded meanwhile may copy a span that was not yet clean.
  if (!signal?.aborted) await cleanIncidents(db);
}

export const needsCleaning = async (db: Db): Promise<boolean> =>
  (await db.$count(pendingUpgrades, PENDING)) > 0;

export async function markClean(db: Db): Promise<void> {
  await db.delete(pendingUpgrades).where(PENDING);
}

/** Cleans the stored texts, if a migration has asked for that. */
export async function cleanOldTexts(db: Db, signal?: AbortSignal): Promise<void> {
  if (!(await needsCleaning(db))) return;
  await cleanStoredTexts(db, signal);
  if (!signal?.aborted) await markClean(db);
}
