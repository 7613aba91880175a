/** The answer to "why is my server not here?" */
import { and, desc, eq, gt, gte, type SQL, sql } from 'drizzle-orm';
import type { PgColumn } from 'drizzle-orm/pg-core';
import type { z } from 'zod';
import { type Ingest, ingestLagSchema } from '../../ingest/queue';
import { each, maybeNumber, maybeText, named, number, object, text, time, where } from '../../model/shapes';
import { DAY, floorTo, HOUR, iso } from '../../model/time';
import { equalsIfGiven } from '../../store/db/conditions';
import type { Db } from '../../store/db/database';
import { aliases, servers, sources } from '../../store/db/schema';
import { instances } from '../../store/db/instance-schema';
import { isRetired } from '../../store/servers/find-server';
import { MISSING_CALLS } from '../../store/servers/instances';
import { databaseBytes, describeDisk, diskSchema, type FreeBytes } from './describe-disk';

const MAX_SHORTFALLS = 100;

export const ingestCountsSchema = object({
  ...each(number, 'accepted', 'ignored', 'rejected'),
  lastRejection: maybeText,
});
export type IngestCounts = z.infer<typeof ingestCountsSchema>;

const sourceSchema = ingestCountsSchema.extend({
  ...each(text, 'service', 'environment'),
  ...each(maybeText, 'dialect', 'lastIgnored'),
  lastAt: time,
  leastDelayMs: maybeNumber.describe(
    "The shortest time from a span's end to its arrival, in the source's last hour. Below 0, its clock is ahead.",
  ),
});
export type Source = z.infer<typeof sourceSchema>;

const shortfallSchema = object({
  ...where,
  instance: text,
  reported: number.describe('Calls that the instance says it has reported.'),
  dropped: number.describe('By the shim, which could not deliver them.'),
  missing: number.describe('On the way, as by a collector that samples.'),
});
type Shortfall = z.infer<typeof shortfallSchema>;

const grpcStateSchema = object({
  port: maybeNumber.describe('Where this process receives OTLP over gRPC, if it does.'),
  problem: maybeText.describe('Why it does not, unless it was turned off.'),
});
export type GrpcState = z.infer<typeof grpcStateSchema>;

const serverName = object(each(text, 'name', 'environment'));

export const systemStatusSchema = named(
  'Status',
  object({
    sources: sourceSchema.array(),
    shortfalls: shortfallSchema.array().describe('The 100 largest.'),
    aliases: serverName.extend({ id: number, into: serverName }).array(),
    retired: serverName.extend({ retiredAt: time }).array(),
    ingest: ingestLagSchema,
    grpc: grpcStateSchema,
    database: object({ description: text, bytes: number }),
    disk: diskSchema,
  }),
);
export type SystemStatus = z.infer<typeof systemStatusSchema>;

const ofLastDay = (now: number): SQL => gte(sources.hour, floorTo(now - DAY, HOUR));
const total = (column: PgColumn): SQL<number> => sql`coalesce(sum(${column}), 0)::float8`;
const newest = <Value>(column: PgColumn): SQL<Value | null> =>
  sql`(array_agg(${column} order by ${sources.lastAt} desc) filter (where ${column} is not null))[1]`;
const COUNTS = {
  accepted: total(sources.accepted),
  ignored: total(sources.ignored),
  rejected: total(sources.rejected),
  lastRejection: newest<string>(sources.lastRejection),
};

export async function countsOfLastDay(db: Db, now: number, environment?: string): Promise<IngestCounts> {
  const where = and(ofLastDay(now), equalsIfGiven(sources.environment, environment));
  return (await db.select(COUNTS).from(sources).where(where))[0]!;
}

async function readSources(db: Db, now: number): Promise<Source[]> {
  const { service, environment } = sources;
  const rows = await db
    .select({
      service,
      environment,
      ...COUNTS,
      dialect: newest<string>(sources.dialect),
      lastIgnored: newest<string>(sources.lastIgnored),
      leastDelayMs: newest<number>(sources.leastDelayMs),
      lastAt: sql<number>`date_part('epoch', max(${sources.lastAt})) * 1000`,
    })
    .from(sources)
    .where(ofLastDay(now))
    .groupBy(service, environment)
    .orderBy(service, environment);
  const rank = ({ accepted, rejected }: IngestCounts): number => (rejected > 0 ? 0 : accepted === 0 ? 1 : 2);
  return rows
    .map((row) => ({ ...row, lastAt: iso(Math.round(row.lastAt)) }))
    .toSorted((a, b) => rank(a) - rank(b));
}

function readShortfalls(db: Db, now: number): Promise<Shortfall[]> {
  const { instance, callsReported: reported, spansDropped: dropped } = instances;
  const lost = sql`${dropped} + ${MISSING_CALLS}`;
  return db
    .select({
      server: servers.name,
      environment: servers.environment,
      instance,
      reported,
      dropped,
      missing: MISSING_CALLS,
    })
    .from(instances)
    .innerJoin(servers, eq(servers.id, instances.serverId))
    .where(and(gte(instances.arrivedAt, now - DAY), gt(lost, 0)))
    .orderBy(desc(lost))
    .limit(MAX_SHORTFALLS);
}

export async function describeStatus(
  db: Db,
  {
    ingest,
    storage,
    grpc,
    freeBytes,
  }: { ingest: Ingest; storage: string; grpc: GrpcState; freeBytes?: FreeBytes },
  now: number,
): Promise<SystemStatus> {
  const into = { name: servers.name, environment: servers.environment };
  const retired = await db.select().from(servers).where(isRetired).orderBy(servers.name);
  return {
    sources: await readSources(db, now),
    shortfalls: await readShortfalls(db, now),
    aliases: await db
      .select({ id: aliases.id, name: aliases.name, environment: aliases.environment, into })
      .from(aliases)
      .innerJoin(servers, eq(servers.id, aliases.serverId))
      .orderBy(aliases.name),
    retired: retired.map(({ name, environment, retiredAt }) => ({
      name,
      environment,
      retiredAt: iso(retiredAt ?? 0),
    })),
    ingest: ingest.lag,
    grpc,
    database: { description: storage, bytes: await databaseBytes(db, now) },
    disk: await describeDisk(db, freeBytes ?? (() => undefined), now),
  };
}
