/** The record of who changed what. */
import { randomBytes } from 'node:crypto';
import { desc, eq, lt } from 'drizzle-orm';
import { z } from 'zod';
import { oneLine, shorten } from '../../../protocol/scrub';
import { type Actor, ACTOR_KINDS } from '../../model/actor';
import { RequestError } from '../../model/errors';
import { each, flag, maybeText, named, object, text, time } from '../../model/shapes';
import { iso } from '../../model/time';
import { auditEntries, firstAuditIdAt } from '../db/access-schema';
import type { Db } from '../db/database';

const DEFAULT_LIMIT = 100;
const MAX_SUBJECT_LENGTH = 500;
// One answer searches only so many entries, so that its statement is short however long the record is.
const SEARCHED = 2_000;

/** A noun and a verb, such as `alert.acknowledge`. */
export type AuditAction = `${string}.${string}`;

export interface Change {
  actor: Pick<Actor, 'kind' | 'name' | 'identity'>;
  action: AuditAction;
  /** What was changed, in words that hold no secret. */
  subject: string;
}

export const auditSchema = object({
  entries: named(
    'AuditEntry',
    object({
      ...each(text, 'id', 'by', 'action', 'subject'),
      at: time,
      kind: z.enum(ACTOR_KINDS),
      identity: maybeText.describe("A person's issuer and subject, or a token's id."),
      confirmed: flag.describe(
        'False if Tailwatch or its database failed midway, so that the change may not have been made.',
      ),
    }),
  ).array(),
  next: maybeText.describe('Pass it as `before` for older entries.'),
});
export type Audit = z.infer<typeof auditSchema>;

let written = 0;

/** Returns the entry's id. */
export async function record(db: Db, change: Change, now: number, confirmed = true): Promise<string> {
  const { actor, action, subject } = change;
  // The count orders one process's entries within a millisecond.
  const count = (written++ % 2 ** 24).toString(16).padStart(6, '0');
  const id = firstAuditIdAt(now).slice(0, 12) + count + randomBytes(7).toString('hex');
  await db.insert(auditEntries).values({
    id,
    at: now,
    by: actor.name,
    kind: actor.kind,
    identity: actor.identity,
    action,
    subject: shorten(oneLine(subject), MAX_SUBJECT_LENGTH),
    confirmed,
  });
  return id;
}

/** The entry comes first, so that not even a crash leaves a change without one. A change that is refused takes its entry back. */
export async function onRecord<Result>(
  db: Db,
  change: Change,
  now: number,
  makeChange: () => Promise<Result>,
): Promise<Result> {
  const isEntry = eq(auditEntries.id, await record(db, change, now, false));
  let result: Result;
  try {
    result = await makeChange();
  } catch (error) {
    if (error instanceof RequestError && error.status < 500) await db.delete(auditEntries).where(isEntry);
    throw error;
  }
  // The change is made, so its sender must get the answer even if this fails.
  await db
    .update(auditEntries)
    .set({ confirmed: true })
    .where(isEntry)
    .catch(() => {});
  return result;
}

/** The newest entries come first. With `q`, only those that have all of its words. */
export async function listAudit(
  db: Db,
  { before, q = '', limit = DEFAULT_LIMIT }: { before?: string; q?: string; limit?: number },
): Promise<Audit> {
  const words = q.toLowerCase().split(' ').filter(Boolean);
  const size = words.length > 0 ? SEARCHED : limit;
  const rows = await db
    .select()
    .from(auditEntries)
    .where(before === undefined ? undefined : lt(auditEntries.id, before))
    .orderBy(desc(auditEntries.id))
    .limit(size + 1);
  const found = rows.slice(0, size).filter(({ by, action, subject }) => {
    const line = `${by} ${action} ${subject}`.toLowerCase();
    return words.every((word) => line.includes(word));
  });
  const last = found.length > limit ? found[limit - 1] : rows.length > size ? rows[size - 1] : undefined;
  return {
    entries: found.slice(0, limit).map((row) => ({ ...row, at: iso(row.at) })),
    next: last?.id ?? null,
  };
}
