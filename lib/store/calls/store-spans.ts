import type { Call } from '../../model/call';
import { copySpans } from '../db/copy';
import type { Db } from '../db/database';
import { lock } from '../db/locks';
import type { SpanRow } from '../db/span-schema';
import { isRequest, keyOf } from './chains';
import { mark, unmark, updateMarks } from './mark-calls';
import { inKnownTraces, readPartners } from './partners';
import { resolveAlone, resolveCalls, type ResolvedCall } from './resolve';
import { linkTraits, type TraitsRow } from './traits';

/** A call to add to the rollups, or to take back out. */
export interface CallChange {
  call: Call;
  sign: 1 | -1;
}

const textOf = (call: Call): string => JSON.stringify({ ...call, row: undefined, brokenResult: undefined });

/** Returns the changes that turn the old call into the new one. */
export function changesBetween(was: Call | undefined, is: Call | undefined): CallChange[] {
  if (was && is && textOf(was) === textOf(is)) return [];
  return [
    ...(was ? [{ call: was, sign: -1 as const }] : []),
    ...(is ? [{ call: is, sign: 1 as const }] : []),
  ];
}

/** Stores the rows that are new, and returns how they change calls. The caller must store the returned `traits`. */
export async function storeSpans(
  tx: Db,
  rows: readonly SpanRow[],
): Promise<{ fresh: SpanRow[]; remarked: SpanRow[]; changes: CallChange[]; traits: TraitsRow[] }> {
  if (rows.length === 0) return { fresh: [], remarked: [], changes: [], traits: [] };
  await lock(
    tx,
    'trace',
    rows.map((row) => Number.parseInt(row.traceId.slice(-4), 16)),
  );
  const before = await readPartners(tx, await inKnownTraces(tx, rows));
  const stored = [...before.values()];
  // Most rows are the only ones of their trace, and so need no keys and no chains.
  const isShared = new Map(stored.map(({ traceId }) => [traceId, true]));
  for (const { traceId } of rows) isShared.set(traceId, isShared.has(traceId));
  const after = new Map(before);
  const alone: ResolvedCall[] = [];
  const fresh = rows.filter((row) => {
    if (isShared.get(row.traceId) || !isRequest(row))
      return !after.has(keyOf(row)) && after.set(keyOf(row), row);
    return alone.push(resolveAlone(row));
  });
  const changes = alone.map((call): CallChange => ({ call, sign: 1 }));
  if (fresh.length === 0) return { fresh, remarked: [], changes, traits: [] };

  const old = resolveCalls(before);
  const current = resolveCalls(after);
  fresh.forEach(unmark);
  const remarked = mark(stored, alone.concat([...current.values()]));
  const traits = linkTraits(fresh.concat(remarked));
  await copySpans(tx, fresh);
  await updateMarks(tx, remarked);
  const isRemarked = new Set(remarked);
  for (const key of new Set([...old.keys(), ...current.keys()])) {
    const [was, is] = [old.get(key), current.get(key)];
    // A call that has the same result under another version, client or instance has changed for its summary.
    if (was && isRemarked.has(was.row))
      changes.push(...changesBetween(was, undefined), ...changesBetween(undefined, is));
    else changes.push(...changesBetween(was, is));
  }
  return { fresh, remarked, changes, traits };
}
