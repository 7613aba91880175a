import { randomUUID } from 'node:crypto';
import { getOrCreate } from '../collections.js';
import { processWide } from '../process-wide.js';
import type { Entry, JobStore } from './store.js';

/** A `postgres` client, or a `pg` pool. */
export type PostgresClient =
  | { unsafe(text: string, values: never): PromiseLike<readonly object[]> }
  | { query(text: string, values: never): Promise<{ rows: object[] }> };

// The lock keeps replicas that start together from tripping over each other's new table. The record is text
// because jsonb refuses a NUL, which a result may hold.
const SET_UP = `do $$ begin
  perform pg_advisory_xact_lock(hashtext('tailwatch_mcp_jobs'));
  if to_regclass('tailwatch_mcp_jobs') is null then
    create table tailwatch_mcp_jobs (
      kind text, slot text, version text not null, due_at float8 not null, record text not null,
      primary key (kind, slot));
    create index on tailwatch_mcp_jobs (kind, due_at);
  end if;
end $$`;

class PostgresStore implements JobStore {
  #ready?: Promise<unknown>;

  constructor(private readonly client: PostgresClient) {}

  async read(kind: string, slot: string): ReturnType<JobStore['read']> {
    const [row] = await this.#query<{ text: string; due: number; version: string }>(
      'select record as text, due_at as due, version from tailwatch_mcp_jobs where kind = $1 and slot = $2',
      [kind, slot],
    );
    return row && { text: row.text, dueAt: row.due, version: row.version };
  }

  async swap(
    kind: string,
    slot: string,
    version: string | undefined,
    next: Entry | undefined,
  ): Promise<boolean> {
    const current = 'kind = $1 and slot = $2 and version = $3';
    const values = next ? [randomUUID(), next.dueAt, next.text] : [];
    const statement = !next
      ? `delete from tailwatch_mcp_jobs where ${current}`
      : version === undefined
        ? 'insert into tailwatch_mcp_jobs values ($1, $2, $3, $4, $5) on conflict do nothing'
        : `update tailwatch_mcp_jobs set version = $4, due_at = $5, record = $6 where ${current}`;
    const expected = next && version === undefined ? [] : [version ?? ''];
    return (await this.#query(`${statement} returning 1`, [kind, slot, ...expected, ...values])).length > 0;
  }

  async due(kind: string, time: number): Promise<string[]> {
    const rows = await this.#query<{ slot: string }>(
      'select slot from tailwatch_mcp_jobs where kind = $1 and due_at <= $2',
      [kind, time],
    );
    return rows.map((row) => row.slot);
  }

  async #query<Row>(text: string, values: unknown[]): Promise<Row[]> {
    await (this.#ready ??= this.#send(SET_UP, []).catch((error: unknown) => {
      this.#ready = undefined;
      throw error;
    }));
    return (await this.#send(text, values)) as Row[];
  }

  async #send(text: string, values: unknown[]): Promise<readonly object[]> {
    const { client } = this;
    return 'unsafe' in client
      ? await client.unsafe(text, values as never)
      : (await client.query(text, values as never)).rows;
  }
}

// Stateless HTTP registers its jobs anew for every request.
const stores = processWide('postgres stores', () => new WeakMap<PostgresClient, JobStore>());

/** Keeps jobs in the table `tailwatch_mcp_jobs`, which it creates, so that every replica knows every job. */
export function postgresJobStore(client: PostgresClient): JobStore {
  if (!['unsafe', 'query'].some((method) => typeof Reflect.get(Object(client), method) === 'function')) {
    throw new TypeError('tailwatch-mcp: postgresJobStore() needs a `postgres` client or a `pg` pool');
  }
  return getOrCreate(stores, client, () => new PostgresStore(client));
}
