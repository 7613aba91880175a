import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { and, desc, eq, gt, isNull, or, type SQL } from 'drizzle-orm';
import { z } from 'zod';
import type { Actor } from '../../model/actor';
import { groupBy } from '../../model/collections';
import { RequestError } from '../../model/errors';
import { type Role, ROLES } from '../../model/scopes';
import { each, maybeText, maybeTime, named, number, object, text, time } from '../../model/shapes';
import { iso, isoOrNull } from '../../model/time';
import { sessions } from '../db/access-schema';
import type { Database, Db } from '../db/database';
import { unlessStalled } from '../db/health';
import { record } from './audit';
import { hashOf } from './tokens';

const MAX_LISTED = 10_000;

/** Somebody whom the provider vouches for. They have no role unless the operator's settings give one. */
export interface Person {
  /** The issuer and the subject, which alone say who this is. */
  identity: string;
  name: string;
  role: Role | undefined;
}

export interface SessionSettings {
  sessionMs: number;
  password?: string;
  /** A fingerprint of who gets which role. It is absent without single sign-on. */
  policy?: string;
}

export const signedInSchema = named(
  'SignedIn',
  object({
    ...each(text, 'id', 'name'),
    identity: maybeText.describe('The issuer and the subject. Null for those who used the password.'),
    role: z.enum(ROLES),
    sessions: number,
    signedInAt: maybeTime.describe('When the newest session began.'),
    expiresAt: time.describe('When the last session ends.'),
  }),
);
export type SignedIn = z.infer<typeof signedInSchema>;

type Row = typeof sessions.$inferSelect;

/** The password is normalised, since pasting adds spaces and keyboards differ in how they compose accents. */
const digestOf = (password: string): Buffer => Buffer.from(hashOf(password.trim().normalize()));

const actorOf = ({ identity, name, role }: Pick<Row, 'identity' | 'name' | 'role'>): Actor => ({
  kind: identity === null ? 'password' : 'person',
  name: name ?? 'admin (password)',
  identity,
  access: role,
});

const isOf = (identity: string | null): SQL =>
  identity === null ? isNull(sessions.identity) : eq(sessions.identity, identity);

/** Each request looks its session up, so one that has ended is over on every replica at once. */
export class Sessions {
  readonly #digest: Buffer | undefined;

  constructor(
    private readonly database: Pick<Database, 'db' | 'ping'>,
    readonly settings: SessionSettings,
  ) {
    this.#digest = settings.password === undefined ? undefined : digestOf(settings.password);
  }

  isPassword(given: string): boolean {
    return this.#digest !== undefined && timingSafeEqual(digestOf(given), this.#digest);
  }

  /** Returns the id for the cookie, which is stored only as a hash. */
  beginWithPassword(now: number): Promise<string> {
    const row = { identity: null, name: null, policy: null, role: 'admin' } as const;
    return this.#change((tx) => this.#begin(tx, row, now));
  }

  /** The person's other sessions take the new role too. With no role they end, and no id is returned. */
  beginFor({ identity, name, role }: Person, now: number): Promise<string | undefined> {
    return this.#change(async (tx) => {
      if (role) {
        await tx.update(sessions).set({ role, name }).where(isOf(identity));
        return this.#begin(tx, { identity, name, role, policy: this.settings.policy! }, now);
      }
      await tx.delete(sessions).where(isOf(identity));
      const actor = { kind: 'person', name, identity } as const;
      await record(tx, { actor, action: 'session.refuse', subject: 'has no role' }, now);
      return undefined;
    });
  }

  end(id: string, now: number): Promise<void> {
    return this.#change(async (tx) => {
      const [row] = await tx.delete(sessions).where(this.#isOpen(id, now)).returning();
      if (row) await record(tx, { actor: actorOf(row), action: 'session.end', subject: 'signed out' }, now);
    });
  }

  /** Whose session this is, if it is open. */
  async find(id: string, now: number): Promise<Actor | undefined> {
    if (!/^[\da-f]{64}$/.test(id)) return undefined;
    const { db, ping } = this.database;
    const [row] = await unlessStalled(
      db.select().from(sessions).where(this.#isOpen(id, now)).execute(),
      ping,
    );
    return row && actorOf(row);
  }

  /** The people who are signed in, the latest first. All who used the password count as one. */
  async list(db: Db, now: number): Promise<SignedIn[]> {
    const rows = await db
      .select()
      .from(sessions)
      .where(and(gt(sessions.expiresAt, now), this.#either(isOf(null))))
      .orderBy(desc(sessions.expiresAt))
      .limit(MAX_LISTED);
    return Array.from(
      groupBy(rows, (row) => row.identity),
      ([identity, own]) => ({
        id: identity === null ? 'password' : hashOf(identity).slice(0, 32),
        name: actorOf(own[0]!).name,
        identity,
        role: own[0]!.role,
        sessions: own.length,
        signedInAt: isoOrNull(own[0]!.createdAt),
        expiresAt: iso(own[0]!.expiresAt),
      }),
    );
  }

  async #begin(
    tx: Db,
    who: Pick<Row, 'identity' | 'name' | 'role' | 'policy'>,
    now: number,
  ): Promise<string> {
    const id = randomBytes(32).toString('hex');
    const hash = who.identity === null ? this.#withPassword(id) : hashOf(id);
    await tx
      .insert(sessions)
      .values({ ...who, hash, createdAt: now, expiresAt: now + this.settings.sessionMs });
    await record(tx, { actor: actorOf(who), action: 'session.begin', subject: `as ${who.role}` }, now);
    return id;
  }

  #change<Result>(work: (tx: Db) => Promise<Result>): Promise<Result> {
    return unlessStalled(this.database.db.transaction(work), this.database.ping);
  }

  #isOpen(id: string, now: number): SQL | undefined {
    const withPassword = this.#digest && eq(sessions.hash, this.#withPassword(id));
    return and(gt(sessions.expiresAt, now), this.#either(withPassword, eq(sessions.hash, hashOf(id))));
  }

  /** Selects among the sessions of each way in that is set up. At least one is. */
  #either(ofPassword: SQL | undefined, ofProvider?: SQL): SQL | undefined {
    const { policy } = this.settings;
    return or(
      this.#digest && ofPassword,
      policy === undefined ? undefined : and(eq(sessions.policy, policy), ofProvider),
    );
  }

  #withPassword(id: string): string {
    return createHmac('sha256', this.#digest!).update(id).digest('hex');
  }
}

export async function findSignedIn(
  db: Db,
  all: Sessions | undefined,
  id: string,
  now: number,
): Promise<SignedIn> {
  const found = (await all?.list(db, now))?.find((one) => one.id === id.trim().toLowerCase());
  if (!found) throw new RequestError(404, 'nobody with this id is signed in');
  return found;
}

export async function endSessionsOf(db: Db, { identity }: SignedIn): Promise<void> {
  await db.delete(sessions).where(isOf(identity));
}
