/** Counts what became of each sender's spans, by hour. */
import { ATTR } from '../../protocol/conventions';
import { keysWith } from '../model/collections';
import { LIMITS } from '../model/limits';
import { DEFAULT_ENVIRONMENT, OTHER } from '../model/names';
import { floorTo, HOUR } from '../model/time';
import { MERGE, upsertRows } from '../store/db/bulk';
import type { Db } from '../store/db/database';
import { sources } from '../store/db/schema';
import type { SourceRow } from './item';
import type { Attributes, OtlpSpan } from './otlp/span';
import { environmentOf } from './read-origin';
import { clientName } from './values';

export const UNREADABLE = '(unreadable)';

export function emptySource(service: string, environment: string, now: number): SourceRow {
  const nothing = { dialect: null, lastIgnored: null, lastRejection: null, leastDelayMs: null };
  return {
    hour: floorTo(now, HOUR),
    service,
    environment,
    lastAt: now,
    accepted: 0,
    ignored: 0,
    rejected: 0,
    ...nothing,
  };
}

/** Collects the senders of one request. */
export class SourceTally {
  readonly rows: SourceRow[] = [];
  readonly #byResource = new Map<Attributes | undefined, SourceRow>();

  constructor(private readonly now: number) {}

  of(span: OtlpSpan | null, dialect: string | undefined): SourceRow {
    let row = this.#byResource.get(span?.resource);
    if (!row) {
      const service = span ? (clientName(span.resource, ATTR.serviceName) ?? 'unknown_service') : UNREADABLE;
      row = emptySource(service, (span && environmentOf(span.resource)) ?? DEFAULT_ENVIRONMENT, this.now);
      this.#byResource.set(span?.resource, row);
      this.rows.push(row);
    }
    row.dialect ??= dialect ?? null;
    if (span && span.endNanos > 0n)
      row.leastDelayMs = Math.min(
        row.leastDelayMs ?? Infinity,
        this.now - Number(span.endNanos / 1_000_000n) + (span.clockBehindMs ?? 0),
      );
    return row;
  }
}

const keyOf = ({ hour, service, environment }: SourceRow): string => `${hour}\n${service}\n${environment}`;

/** Stores the senders' counts. Senders past the limit are counted together as one. */
export class SourceCounter {
  #hour = 0;
  readonly #known = new Set<string>();

  async add(tx: Db, rows: readonly SourceRow[]): Promise<void> {
    const sums = new Map<string, SourceRow>();
    for (const given of rows) {
      const row = this.#admit(given) ? given : { ...given, service: OTHER, environment: DEFAULT_ENVIRONMENT };
      const sum = sums.get(keyOf(row));
      sums.set(keyOf(row), sum ? merge(sum, row) : row);
    }
    // Rows are written in a fixed order, so that replicas cannot deadlock.
    const ordered = [...sums].toSorted(([a], [b]) => (a < b ? -1 : 1)).map(([, row]) => row);
    await upsertRows(tx, sources, ordered, ['hour', 'service', 'environment'], {
      ...keysWith(MERGE.sum, 'accepted', 'ignored', 'rejected'),
      ...keysWith(MERGE.unlessNull, 'dialect', 'lastIgnored', 'lastRejection'),
      leastDelayMs: MERGE.least,
    });
  }

  #admit(row: SourceRow): boolean {
    if (row.hour > this.#hour) this.#known.clear();
    this.#hour = Math.max(this.#hour, row.hour);
    if (this.#known.size < LIMITS.sources) this.#known.add(keyOf(row));
    return this.#known.has(keyOf(row));
  }
}

function merge(a: SourceRow, b: SourceRow): SourceRow {
  const delays = [a.leastDelayMs, b.leastDelayMs].filter((ms) => ms !== null);
  return {
    ...b,
    accepted: a.accepted + b.accepted,
    ignored: a.ignored + b.ignored,
    rejected: a.rejected + b.rejected,
    dialect: b.dialect ?? a.dialect,
    lastIgnored: b.lastIgnored ?? a.lastIgnored,
    lastRejection: b.lastRejection ?? a.lastRejection,
    leastDelayMs: delays.length > 0 ? Math.min(...delays) : null,
  };
}
