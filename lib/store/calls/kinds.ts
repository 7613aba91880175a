/** Counts a server's calls by kind. Calls of one kind differ only in their time and duration. */
import { and, eq, sql } from 'drizzle-orm';
import type { Outcome } from '../../../protocol/conventions';
import { getOrAdd } from '../../model/collections';
import { add, binOf, type Bins, compact, Encoded, type Histogram } from '../../model/histogram';
import type { Range } from '../../model/time';
import type { BlindSpots } from '../../model/visibility';
import { rowsByIndex } from '../db/by-index';
import { epochMs } from '../db/conditions';
import type { Db } from '../db/database';
import { CALL_AT, CALL_MS, spans } from '../db/span-schema';
import { CALL_BLIND_SPOTS } from './blind-spots';
import { requestsIn } from './filter';

export interface Kind {
  seriesId: number;
  traitsId: string;
  outcome: Outcome;
  toolCall: boolean;
  wait: boolean;
  /** Only the caller reported the call. */
  byCaller: boolean;
  blindSpots: BlindSpots;
  /** The start of their step, if they were counted in steps. */
  at: number;
}

export interface KindCount {
  /** A `Kind`, as one text. */
  key: string;
  calls: number;
  sumMs: number;
  durations: Bins;
}

export function kindOf(key: string): Kind {
  const [seriesId, traitsId, outcome, toolCall, wait, byCaller, blindSpots, at = 0] = key.split(' ');
  return {
    seriesId: Number(seriesId),
    traitsId: traitsId!.padStart(16, '0'),
    outcome: outcome as Outcome,
    toolCall: toolCall === 't',
    wait: wait === 't',
    byCaller: byCaller === 't',
    blindSpots: Number(blindSpots),
    at: Number(at),
  };
}

/** Counts about the first `limit` calls of a range, in one short statement. All that ended before `until` are among them. */
export async function countFirstCalls(
  db: Db,
  serverId: number,
  range: Range,
  limit: number,
  stepMs?: number,
): Promise<{ counts: KindCount[]; until: number }> {
  const step = stepMs
    ? sql`(floor(round(${epochMs(CALL_AT)}) / ${stepMs}::float8) * ${stepMs}::float8)::bigint`
    : sql`null::bigint`;
  const rows = await rowsByIndex<{ key: string; lastAt: number; hex: string }>(
    db,
    sql`select concat_ws(' ', series_id, to_hex(traits_id), call_outcome, tool_call, wait, by_caller, blind_spots, step) as key,
        round(${epochMs(sql`max(at)`)}) as "lastAt", encode(string_agg(float8send(ms), ''::bytea), 'hex') as hex
      from (select series_id, traits_id, call_outcome, tool_call, wait, role = 'client' as by_caller,
          ${CALL_BLIND_SPOTS} as blind_spots, ${CALL_AT} as at, ${CALL_MS} as ms, ${step} as step
        from ${spans} where ${and(eq(spans.serverId, serverId), requestsIn(range))}
        order by ${CALL_AT} fetch first ${sql.raw(String(limit))} rows with ties) as first
      group by series_id, traits_id, call_outcome, tool_call, wait, by_caller, blind_spots, step`,
  );
  let [all, until] = [0, range.from];
  const counts = rows.map(({ key, lastAt, hex }): KindCount => {
    const [bytes, durations] = [Buffer.from(hex, 'hex'), new Map() as Histogram];
    let sumMs = 0;
    for (let at = 0; at < bytes.length; at += 8) {
      const ms = bytes.readDoubleBE(at);
      sumMs += ms;
      add(durations, binOf(ms), 1);
    }
    all += bytes.length / 8;
    until = Math.max(until, lastAt + 1);
    return { key, calls: bytes.length / 8, sumMs, durations };
  });
  return { counts, until: all < limit ? range.to : until };
}

// A kind's histograms are added up once it has this many, which bounds both the memory and the work.
const MAX_PARTS = 32;

/** Adds up counts, in memory that grows only with the number of kinds. */
export class KindCounter {
  readonly #sums = new Map<string, Omit<KindCount, 'durations'> & { parts: Bins[] }>();

  add(counts: readonly KindCount[]): void {
    for (const { key, calls, sumMs, durations } of counts) {
      const sum = getOrAdd(this.#sums, key, () => ({ key, calls: 0, sumMs: 0, parts: [] }));
      sum.calls += calls;
      sum.sumMs += sumMs;
      if (sum.parts.push(durations) >= MAX_PARTS) sum.parts = [new Encoded(compact(...sum.parts))];
    }
  }

  get counts(): KindCount[] {
    return Array.from(this.#sums.values(), ({ key, calls, sumMs, parts }) => ({
      key,
      calls,
      sumMs,
      durations: new Encoded(compact(...parts)),
    }));
  }
}
