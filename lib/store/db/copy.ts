/** Runs COPY in Postgres's binary format, which spares both sides the printing and parsing of values. */
import { finished } from 'node:stream/promises';
import { getTableColumns } from 'drizzle-orm';
import type { Sql } from 'postgres';
import { DAY } from '../../model/time';
import type { Db } from './database';
import type { RunQuery } from './embedded/connection';
import { spans, type StoredSpan } from './span-schema';

const HEADER = Buffer.from('PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0', 'latin1');
const EPOCH_MS = Date.UTC(2000, 0, 1);

/** Writes a value, and returns how many bytes that took. */
type Write = (to: Buffer, at: number, value: never) => number;

const hex: Write = (to, at, digits: string) => to.write(digits, at, 'hex');
const text: Write = (to, at, value: string) => to.write(value, at);

/** The writers take values as ./columns.ts types them. Any other column is text or an enum. */
const WRITERS: Record<string, Write> = {
  uuid: hex,
  bigint: hex,
  smallint: (to, at, value: number) => to.writeInt16BE(value, at) - at,
  integer: (to, at, value: number) => to.writeInt32BE(value, at) - at,
  date: (to, at, ms: number) => to.writeInt32BE(Math.floor((ms - EPOCH_MS) / DAY), at) - at,
  real: (to, at, value: number) => to.writeFloatBE(value, at) - at,
  'double precision': (to, at, value: number) => to.writeDoubleBE(value, at) - at,
  boolean: (to, at, value: boolean) => to.writeUInt8(Number(value), at) - at,
  jsonb: (to, at, value: object) => to.write(`\x01${JSON.stringify(value)}`, at),
  'timestamp with time zone'(to, at, ms: number) {
    const micros = (Math.floor(ms) - EPOCH_MS) * 1_000;
    to.writeInt32BE(Math.floor(micros / 2 ** 32), at);
    return to.writeUInt32BE(micros >>> 0, at + 4) - at;
  },
};

// A span's row is always far smaller than this, since each of its texts is shortened.
const MAX_ROW_BYTES = 16_384;

function encode(rows: readonly StoredSpan[]): Buffer {
  const columns = Object.entries(getTableColumns(spans)).map(([key, column]) => ({
    key,
    write: WRITERS[column.getSQLType()] ?? text,
    // Neighbouring rows mostly share their values, so the last bytes are copied.
    last: undefined as unknown,
    from: 0,
    to: 0,
  }));
  let bytes = Buffer.allocUnsafe(rows.length * 320 + MAX_ROW_BYTES);
  let at = HEADER.copy(bytes);
  for (const row of rows as readonly Record<string, unknown>[]) {
    if (bytes.length - at < MAX_ROW_BYTES) bytes = Buffer.concat([bytes], 2 * bytes.length);
    at = bytes.writeInt16BE(columns.length, at);
    for (const column of columns) {
      const value = row[column.key];
      if (value === column.last) for (let from = column.from; from < column.to;) bytes[at++] = bytes[from++]!;
      else {
        const length = value === null ? -1 : column.write(bytes, at + 4, value as never);
        column.last = value;
        column.from = at;
        column.to = at = bytes.writeInt32BE(length, at) + Math.max(0, length);
      }
    }
  }
  return bytes.subarray(0, bytes.writeInt16BE(-1, at));
}

export async function copySpans(tx: Db, rows: readonly StoredSpan[]): Promise<void> {
  const names = Object.values(getTableColumns(spans)).map(({ name }) => `"${name}"`);
  const from = (source: string): string => `copy spans (${names.join(', ')}) from ${source} (format binary)`;
  const bytes = encode(rows);
  // Drizzle has no COPY, so this goes to the driver that holds the transaction.
  const { client } = tx._.session as unknown as { client: Sql | { query: RunQuery } };
  if ('query' in client) await client.query(from("'/dev/blob'"), [], { bytes });
  else await finished((await client.unsafe(from('stdin')).writable()).end(bytes));
}
