import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { and, eq, gt } from 'drizzle-orm';
import { DAY } from '../../model/time';
import { sessions } from '../db/access-schema';
import type { Database } from '../db/database';
import { unlessStalled } from '../db/health';
import { isOutage } from '../db/outage';
import { hashOf } from './tokens';

export const SESSION_MS = 30 * DAY;

/** A paste brings spaces along, and keyboards differ in how they compose accents. */
const digestOf = (password: string): Buffer => Buffer.from(hashOf(password.trim().normalize()));

/** Each request looks its session up, so one that has ended is over on every replica at once. */
export class Sessions {
  readonly #digest: Buffer;
  /** When each session expires that was open when this process last looked. */
  readonly #lastSeen = new Map<string, number>();

  constructor(
    private readonly database: Pick<Database, 'db' | 'ping'>,
    password: string,
  ) {
    this.#digest = digestOf(password);
  }

  isPassword(given: string): boolean {
    return timingSafeEqual(digestOf(given), this.#digest);
  }

  /** Returns the id for the cookie, which is stored only as a hash. */
  async begin(now: number): Promise<string> {
    const { db, ping } = this.database;
    const id = randomBytes(32).toString('hex');
    const row = { hash: this.#hashOf(id), expiresAt: now + SESSION_MS };
    await unlessStalled(db.insert(sessions).values(row).execute(), ping);
    for (const [hash, expiresAt] of this.#lastSeen) if (expiresAt <= now) this.#lastSeen.delete(hash);
    this.#lastSeen.set(row.hash, row.expiresAt);
    return id;
  }

  async end(id: string): Promise<void> {
    const { db, ping } = this.database;
    const hash = this.#hashOf(id);
    await unlessStalled(db.delete(sessions).where(eq(sessions.hash, hash)).execute(), ping);
    this.#lastSeen.delete(hash);
  }

  /** `onlyReads`: while the database is away, the last look stands, so that a page can say what is wrong. */
  async isOpen(id: string, now: number, onlyReads: boolean): Promise<boolean> {
    if (!/^[\da-f]{64}$/.test(id)) return false;
    const { db, ping } = this.database;
    const hash = this.#hashOf(id);
    const lookUp = db
      .select()
      .from(sessions)
      .where(and(eq(sessions.hash, hash), gt(sessions.expiresAt, now)));
    try {
      const [row] = await unlessStalled(lookUp.execute(), ping);
      if (row) this.#lastSeen.set(hash, row.expiresAt);
      else this.#lastSeen.delete(hash);
      return row !== undefined;
    } catch (error) {
      if (onlyReads && isOutage(error) && (this.#lastSeen.get(hash) ?? 0) > now) return true;
      throw error;
    }
  }

  #hashOf(id: string): string {
    return createHmac('sha256', this.#digest).update(id).digest('hex');
  }
}
