import { and, eq, gt } from 'drizzle-orm';
import { z } from 'zod';
import { idOf, newId } from '../../model/ids';
import { choice, field, number, parse, pattern, requiredPattern, text } from '../../model/input';
import { each, maybeText, named, object, time, where } from '../../model/shapes';
import { DAY, iso, MINUTE } from '../../model/time';
import { silences } from '../../store/db/alert-schema';
import type { Db } from '../../store/db/database';
import { RULE_NAMES } from '../rules';
import type { Silence } from '../state/silence';
import { readSilences } from '../state/store-alerts';
import { changeAlerting } from '../state/store-state';

const MAX_MINUTES = (30 * DAY) / MINUTE;

export const silenceSchema = named(
  'Silence',
  object({
    ...where,
    ...each(z.string(), 'id', 'reason'),
    rule: maybeText,
    createdBy: maybeText.describe('Null if sign-in was off.'),
    ...each(time, 'createdAt', 'expiresAt'),
  }),
);
export type SilenceView = z.infer<typeof silenceSchema>;

export const newSilenceSchema = z.strictObject({
  // The server has no default, so that a slip cannot silence the whole fleet.
  server: requiredPattern,
  environment: pattern,
  rule: field(choice(RULE_NAMES).optional()),
  reason: field(text(300)),
  minutes: field(number(z.number().min(1).max(MAX_MINUTES))),
});

const viewOf = ({ endedBy: _endedBy, ...silence }: Silence): SilenceView => ({
  ...silence,
  createdAt: iso(silence.createdAt),
  expiresAt: iso(silence.expiresAt),
});

export const listSilences = async (db: Db, now: number): Promise<SilenceView[]> =>
  (await readSilences(db, now)).map(viewOf);

export async function addSilence(
  db: Db,
  input: unknown,
  now: number,
  by: string | null = null,
): Promise<SilenceView> {
  const { minutes, rule = null, ...rest } = parse(newSilenceSchema, input);
  const silence = {
    id: newId(),
    ...rest,
    rule,
    createdAt: now,
    createdBy: by,
    endedBy: null,
    expiresAt: now + Math.round(minutes * MINUTE),
  };
  await changeAlerting(db, now, async (apply, tx) => {
    await tx.insert(silences).values(silence);
    await apply({ type: 'silences changed' });
  });
  return viewOf(silence);
}

/** An ended silence stays on record, for the timelines of incidents. */
export async function endSilence(db: Db, id: string, now: number, by: string | null = null): Promise<void> {
  await changeAlerting(db, now, async (apply, tx) => {
    await tx
      .update(silences)
      .set({ expiresAt: now, endedBy: by })
      .where(and(eq(silences.id, idOf(id, 'silence')), gt(silences.expiresAt, now)));
    await apply({ type: 'silences changed' });
  });
}
