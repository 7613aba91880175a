import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { and, eq, gt } from 'drizzle-orm';
import { DAY } from '../../model/time';
import { sessions } from '../db/access-schema';
import type { Database } from '../db/database';
import { unlessStalled } from '../db/health';
import { hashOf } from './tokens';

export const SESSION_MS = 30 * DAY;

/** The password is normalised, since pasting adds spaces and keyboards differ in how they compose accents. */
const digestOf = (password: string): Buffer => Buffer.from(hashOf(password.trim().normalize()));

/** Each request looks its session up, so one that has ended is over on every replica at once. */
export class Sessions {
  readonly #digest: Buffer;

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
    return id;
  }

  async end(id: string): Promise<void> {
    const { db, ping } = this.database;
    const hash = this.#hashOf(id);
    await unlessStalled(db.delete(sessions).where(eq(sessions.hash, hash)).execute(), ping);
  }

  async isOpen(id: string, now: number): Promise<boolean> {
    if (!/^[\da-f]{64}$/.test(id)) return false;
    const { db, ping } = this.database;
    const isLive = and(eq(sessions.hash, this.#hashOf(id)), gt(sessions.expiresAt, now));
    return (await unlessStalled(Promise.resolve(db.$count(sessions, isLive)), ping)) > 0;
  }

  #hashOf(id: string): string {
    return createHmac('sha256', this.#digest).update(id).digest('hex');
  }
}
