import { randomBytes, scryptSync, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { getIronSession, type IronSession } from 'iron-session';
import { salts } from '../db/access-schema';
import type { Db } from '../db/database';
import { DAY, SECOND } from '../time';
import { hashOf } from './tokens';

const LIFETIME_MS = 30 * DAY;

/** A paste brings spaces along, and keyboards differ in how they compose accents. */
const digestOf = (password: string): Buffer => Buffer.from(hashOf(password.trim().normalize()));

/** Sealed cookies need no database, so people stay signed in while it is away. A new password ends them all. */
export class Sessions {
  private constructor(
    private readonly digest: Buffer,
    private readonly key: string,
  ) {}

  static async open(db: Db, password: string): Promise<Sessions> {
    const purpose = 'sessions';
    const [salt] = await db
      .insert(salts)
      .values({ purpose, value: randomBytes(32).toString('hex') })
      .onConflictDoUpdate({ target: salts.purpose, set: { purpose } })
      .returning();
    const digest = digestOf(password);
    return new Sessions(digest, scryptSync(digest, salt!.value, 32).toString('hex'));
  }

  isPassword(given: string): boolean {
    return timingSafeEqual(digestOf(given), this.digest);
  }

  of(
    request: IncomingMessage,
    response: ServerResponse,
    secure = true,
  ): Promise<IronSession<{ signedIn?: true }>> {
    return getIronSession(request, response, {
      cookieName: 'tailwatch',
      password: this.key,
      ttl: LIFETIME_MS / SECOND,
      // Lax, so that a link in an alert arrives signed in.
      cookieOptions: { httpOnly: true, sameSite: 'lax', secure },
    });
  }
}
