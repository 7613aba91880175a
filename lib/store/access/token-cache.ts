import { inArray } from 'drizzle-orm';
import { freshRead } from '../../model/fresh-read';
import { MINUTE } from '../../model/time';
import { tokens } from '../db/access-schema';
import type { Db } from '../db/database';
import { hashOf, hasExpired, type TokenRow } from './tokens';

/** Keeps the tokens in memory, so that a request costs no query. */
export class TokenCache {
  #known = new Map<string, TokenRow>();
  readonly #used = new Set<string>();
  readonly refresh = freshRead(() => this.#read());

  constructor(private readonly db: Db) {}

  /** Finds an expired token too. Throws if a token is unknown and the database is down, since the token may be a new one. */
  async find(token: string, now: number): Promise<TokenRow | undefined> {
    if (!/^tw_[\da-f]{64}$/.test(token)) return undefined;
    const hash = hashOf(token);
    if (!this.#known.has(hash)) await this.refresh();
    const row = this.#known.get(hash);
    if (row && !hasExpired(row, now) && (row.usedAt ?? 0) < now - MINUTE) this.#used.add(row.id);
    return row;
  }

  async saveLastUse(now: number): Promise<void> {
    const ids = [...this.#used];
    this.#used.clear();
    if (ids.length > 0) await this.db.update(tokens).set({ usedAt: now }).where(inArray(tokens.id, ids));
  }

  async #read(): Promise<void> {
    this.#known = new Map((await this.db.select().from(tokens)).map((row) => [row.hash, row]));
  }
}
