/** What people write about an incident. Notes are read apart from its stored story, since most come after it is over. */
import { eq } from 'drizzle-orm';
import { z } from 'zod';
import { findAlert } from '../../alerts/state/store-alerts';
import { RequestError } from '../../model/errors';
import { newId } from '../../model/ids';
import { field, text as textOf } from '../../model/input';
import { each, maybeText, named, object, text, time } from '../../model/shapes';
import { iso } from '../../model/time';
import { incidentNotes } from '../../store/db/alert-schema';
import type { Db } from '../../store/db/database';
import type { TimelineEvent } from './timeline';

const MAX = { notes: 200, length: 2_000 };

export const newNoteSchema = z.strictObject({ text: field(textOf(MAX.length)) });

export const noteSchema = named(
  'Note',
  object({ ...each(text, 'id', 'text'), at: time, by: maybeText.describe('Null if sign-in was off.') }),
);

export async function addNote(
  db: Db,
  given: string,
  words: string,
  by: string | null,
  now: number,
): Promise<z.infer<typeof noteSchema>> {
  const { id: alertId } = await findAlert(db, given);
  if ((await db.$count(incidentNotes, eq(incidentNotes.alertId, alertId))) >= MAX.notes)
    throw new RequestError(409, `an incident may have at most ${MAX.notes} notes`);
  const note = { id: newId(), by, text: words };
  await db.insert(incidentNotes).values({ ...note, alertId, at: now });
  return { ...note, at: iso(now) };
}

/** The timeline with the incident's notes in their places. */
export async function withNotes(
  db: Db,
  alertId: string,
  timeline: TimelineEvent[],
): Promise<TimelineEvent[]> {
  const rows = await db.select().from(incidentNotes).where(eq(incidentNotes.alertId, alertId));
  const notes = rows.map(({ at, by, text: words }): TimelineEvent => ({
    at: iso(at),
    kind: 'note',
    text: by ? `${by}: ${words}` : words,
  }));
  return [...timeline, ...notes].toSorted((a, b) => a.at.localeCompare(b.at));
}
