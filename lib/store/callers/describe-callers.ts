import type { z } from 'zod';
import { defaultDeadlineOf } from '../../../protocol/client-deadlines';
import { compareNames, groupBy, mapValues } from '../../model/collections';
import { maybeNumber, maybeText, number, object } from '../../model/shapes';
import { DAY, HOUR } from '../../model/time';
import type { CallerRow } from '../db/tuning-schema';
import { type Deadline, deadlinesIn, isAtDeadline } from './deadlines';

const RECENT_MS = 8 * DAY;

export const callerSchema = object({
  client: maybeText.describe('Null for callers that give no name.'),
  configuredMs: maybeNumber.describe("The deadline that the caller's own spans declare."),
  observedMs: maybeNumber.describe('When the caller is seen to give up.'),
  observedCalls: number.describe('How many calls it gave up then.'),
  defaultMs: maybeNumber.describe('How long a host of this name waits by default.'),
  deadlineMs: maybeNumber.describe('The best estimate from those three.'),
});
export type Caller = z.infer<typeof callerSchema>;

function describe(row: CallerRow, deadlines: readonly Deadline[], now: number): Caller {
  const outlived = (ms: number): boolean => row.longestMs > ms && !isAtDeadline(row.longestMs, ms);
  // Advice keeps waits under a deadline, so a wrong one is never disproved again. One that was outlived is soon dropped.
  const metHere = ({ ms }: Deadline): boolean =>
    row.departures.some(
      ([at, left]) => isAtDeadline(left, ms) && !(outlived(ms) && (row.longestAt > at || at < now - HOUR)),
    );
  // A deadline met on another tool holds here too, unless the client has waited longer or declares its own.
  const observed =
    deadlines.find(metHere) ?? deadlines.find(({ ms }) => row.configuredMs === null && !outlived(ms));
  const usual = defaultDeadlineOf(row.client);
  const defaultMs = usual === undefined || outlived(usual) ? null : usual;
  // Something on the way, such as a gateway, can give up before the caller does.
  const measured = Math.min(observed?.ms ?? Infinity, row.configuredMs ?? Infinity);
  return {
    client: row.client || null,
    configuredMs: row.configuredMs,
    observedMs: observed?.ms ?? null,
    observedCalls: observed?.calls ?? 0,
    defaultMs,
    deadlineMs: measured === Infinity ? defaultMs : measured,
  };
}

/** The callers of one server, by series id, the least patient first. */
export function describeCallers(rows: readonly CallerRow[], now: number): Map<number, Caller[]> {
  const byClient = groupBy(rows, (row) => row.client);
  const deadlines = mapValues(byClient, (own) => deadlinesIn(own.flatMap((row) => row.departures)));
  const deadlineOf = ({ deadlineMs }: Caller): number => deadlineMs ?? Number.MAX_VALUE;
  const recent = rows.filter(({ lastAt }) => lastAt >= now - RECENT_MS);
  const bySeries = groupBy(recent, (row) => row.seriesId);
  return mapValues(bySeries, (own) =>
    own
      .map((row) => describe(row, deadlines.get(row.client) ?? [], now))
      .toSorted((a, b) => deadlineOf(a) - deadlineOf(b) || compareNames(a.client ?? '', b.client ?? '')),
  );
}
