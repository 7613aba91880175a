/** A span's row holds its blind spots in two columns, since timeouts have one of their own. */
import { type SQL, sql } from 'drizzle-orm';
import { BLIND_TO, type BlindSpots } from '../../model/visibility';
import { spans, type StoredSpan } from '../db/span-schema';

export const blindSpotsOf = ({ blind, blindErrors }: StoredSpan): BlindSpots =>
  (blind ? BLIND_TO.timeouts : 0) | (blindErrors ?? 0);

export function setBlindSpots(row: StoredSpan, spots: BlindSpots): void {
  row.blind = (spots & BLIND_TO.timeouts) !== 0;
  row.blindErrors = spots & ~BLIND_TO.timeouts || null;
}

/** The blind spots of the call whose result a row holds. */
export const CALL_BLIND_SPOTS: SQL<BlindSpots> = sql`coalesce(${spans.callBlindSpots}::int, ${spans.blind}::int | coalesce(${spans.blindErrors}::int, 0))`;
