/** Keeps the overrides in force in memory, so that thousands of processes can wait for a change at no cost to the database. */
import { createHash } from 'node:crypto';
import { eq, gt } from 'drizzle-orm';
import { freshRead } from '../../model/fresh-read';
import { getOrAdd, groupBy, mapValues } from '../../model/collections';
import type { ServerName } from '../../model/names';
import type { Db } from '../db/database';
import { type OverrideRow, overrides } from '../db/override-schema';
import { aliases, servers } from '../db/schema';

export interface InForce {
  version: string;
  /** Oldest first. */
  rows: readonly OverrideRow[];
}

const NONE: InForce = { version: 'none', rows: [] };

const keyOf = ({ name, environment }: ServerName): string => `${environment}\n${name}`;

export class OverrideFeed {
  #byName = new Map<string, InForce>();
  readonly #waiting = new Map<string, Set<() => void>>();
  readonly refresh = freshRead(() => this.#read());
  isClosed = false;

  constructor(
    private readonly db: Db,
    private readonly now: () => number,
  ) {}

  /** A process that reports under an alias has the overrides of the server that it counts for. */
  of(server: ServerName): InForce {
    return this.#byName.get(keyOf(server)) ?? NONE;
  }

  /** Resolves when the server's overrides change, after `ms`, or when the signal aborts. */
  nextChange(server: ServerName, ms: number, signal: AbortSignal): Promise<void> {
    if (this.isClosed || signal.aborted) return Promise.resolve();
    const key = keyOf(server);
    const waiting = getOrAdd(this.#waiting, key, () => new Set());
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        signal.removeEventListener('abort', wake);
        waiting.delete(wake);
        if (waiting.size === 0) this.#waiting.delete(key);
        resolve();
      };
      const timer = setTimeout(wake, ms);
      signal.addEventListener('abort', wake);
      waiting.add(wake);
    });
  }

  /** Lets every waiting request end, so that the process can stop. */
  close(): void {
    this.isClosed = true;
    for (const waiting of this.#waiting.values()) for (const wake of waiting) wake();
  }

  async #read(): Promise<void> {
    const found = await this.db
      .select({
        row: overrides,
        own: { name: servers.name, environment: servers.environment },
        alias: { name: aliases.name, environment: aliases.environment },
      })
      .from(overrides)
      .innerJoin(servers, eq(servers.id, overrides.serverId))
      .leftJoin(aliases, eq(aliases.serverId, overrides.serverId))
      .where(gt(overrides.endsAt, this.now()))
      .orderBy(overrides.createdAt, overrides.id);
    const named = found.flatMap(({ row, own, alias }) =>
      (alias ? [own, alias] : [own]).map((server) => ({ key: keyOf(server), row })),
    );
    const last = this.#byName;
    this.#byName = mapValues(
      groupBy(named, ({ key }) => key),
      (own): InForce => {
        const rows = [...new Map(own.map(({ row }) => [row.id, row])).values()];
        return {
          rows,
          version: createHash('sha256')
            .update(rows.map(({ id }) => id).join())
            .digest('hex')
            .slice(0, 16),
        };
      },
    );
    for (const key of new Set([...last.keys(), ...this.#byName.keys()]))
      if (last.get(key)?.version !== this.#byName.get(key)?.version)
        for (const wake of this.#waiting.get(key) ?? []) wake();
  }
}
