/** A backup is gzipped lines of JSON: a header, chunks of rows as Postgres writes them, and a count. */
import { getTableName, is } from 'drizzle-orm';
import { PgTable } from 'drizzle-orm/pg-core';
import { z } from 'zod';
import { auditEntries, tokens } from '../db/access-schema';
import * as alerting from '../db/alert-schema';
import * as errors from '../db/error-schema';
import * as heartbeats from '../db/instance-schema';
import * as jobs from '../db/job-schema';
import { overrides } from '../db/override-schema';
import * as probing from '../db/probe-schema';
import * as rollups from '../db/rollup-schema';
import * as core from '../db/schema';
import * as calls from '../db/span-schema';
import * as tuning from '../db/tuning-schema';

export const FORMAT = 'tailwatch-backup';

export const header = z.object({
  format: z.literal(FORMAT),
  schema: z.int().positive(),
  createdAt: z.string(),
  /** Whether its texts had been through `cleanStoredTexts`. Backups of 0.1.0 do not say. */
  textsAreClean: z.boolean().default(false),
  /** When each partition starts, by table. */
  partitions: z.record(z.string(), z.array(z.iso.datetime()).max(10_000)),
});

/** Sorting by name puts alerts before the records that refer to them. */
export const TABLES = new Map(
  [
    tokens,
    auditEntries,
    overrides,
    ...[core, calls, rollups, heartbeats, alerting, errors, jobs, probing, tuning].flatMap(
      (schema): unknown[] => Object.values(schema),
    ),
  ]
    .filter((table) => is(table, PgTable))
    .filter((table) => table !== core.pendingUpgrades && table !== probing.leases)
    .map((table) => [getTableName(table), table] as const)
    .toSorted(([a], [b]) => (a < b ? -1 : 1)),
);
