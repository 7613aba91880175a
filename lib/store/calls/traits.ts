/** A span's version, client, transport, instance and place are stored once, and shared by all spans that have the same. */
import { createHash } from 'node:crypto';
import { sql } from 'drizzle-orm';
import { chunksOf, getOrAdd, pick } from '../../model/collections';
import { NO_PLACE, PLACE_KEYS } from '../../model/place';
import { ceilTo, MINUTE } from '../../model/time';
import { isAmong, upsertRows } from '../db/bulk';
import type { Db } from '../db/database';
import { type SpanRow, spanTraits, type StoredSpan } from '../db/span-schema';

export type TraitsRow = typeof spanTraits.$inferSelect;

// `until` moves in steps, so that most batches leave the row as it is.
const UNTIL_STEP_MS = 5 * MINUTE;

const areAlike = (a: TraitsRow, b: SpanRow): boolean =>
  a.instance === b.instance &&
  a.client === b.client &&
  a.version === b.version &&
  a.transport === b.transport &&
  a.pod === b.pod &&
  a.namespace === b.namespace &&
  a.region === b.region &&
  a.day === b.day;

/** Sets each row's `traitsId`, and returns what the ids stand for. An id is a hash, so it needs no query. */
export function linkTraits(rows: readonly SpanRow[]): TraitsRow[] {
  const known = new Map<string, TraitsRow>();
  let traits: TraitsRow | undefined;
  for (const row of rows) {
    if (!traits || !areAlike(traits, row)) {
      const { day, version, client, transport, instance, pod, namespace, region } = row;
      const key = JSON.stringify([day, version, client, transport, instance, pod, namespace, region]);
      traits = getOrAdd(known, key, () => {
        const id = createHash('sha256').update(key).digest('hex').slice(0, 16);
        return { id, day, version, client, transport, instance, pod, namespace, region, until: 0 };
      });
    }
    traits.until = Math.max(traits.until!, ceilTo((row.callAt ?? row.endedAt) + 1, UNTIL_STEP_MS));
    row.traitsId = traits.id;
  }
  return [...known.values()];
}

/** Rows are written in a fixed order, so that replicas cannot deadlock. */
export const storeTraits = (tx: Db, traits: readonly TraitsRow[]): Promise<void> =>
  upsertRows(
    tx,
    spanTraits,
    traits.toSorted((a, b) => (a.id < b.id ? -1 : 1)),
    ['id'],
    {},
    sql`excluded.until > ${spanTraits.until}`,
  );

export type Traits = Omit<TraitsRow, 'id' | 'day' | 'until'>;

const NO_TRAITS: Traits = { version: null, client: null, transport: null, instance: null, ...NO_PLACE };
const READ_AT_ONCE = 2_000;

/** These are looked up apart from the spans, since a join would make Citus send the whole table to every worker. */
export async function readTraitsById(db: Db, ids: readonly string[]): Promise<(id: string) => Traits> {
  const byId = new Map<string, Traits>();
  for (const some of chunksOf([...new Set(ids)], READ_AT_ONCE)) {
    const found = await db
      .select(pick(spanTraits, 'id', 'version', 'client', 'transport', 'instance', ...PLACE_KEYS))
      .from(spanTraits)
      .where(isAmong(spanTraits.id, some));
    for (const { id, ...traits } of found) byId.set(id, traits);
  }
  // Traits can expire between the two reads.
  return (id) => byId.get(id) ?? NO_TRAITS;
}

/** Returns a function that adds its traits to a row. */
export async function readTraits(db: Db, rows: readonly StoredSpan[]): Promise<(row: StoredSpan) => SpanRow> {
  const traitsOf = await readTraitsById(
    db,
    rows.map(({ traitsId }) => traitsId),
  );
  return (row) => Object.assign(row, traitsOf(row.traitsId));
}
