/** The deploys, alerts and overrides of a whole fleet, to mark on its picture. */
import { and, desc, gte, isNull, lt, or } from 'drizzle-orm';
import { z } from 'zod';
import { SEVERITIES, type Severity } from '../../alerts/detect/severity';
import { idsOf, pick } from '../../model/collections';
import { maybeTime, object, text, time, where } from '../../model/shapes';
import { iso, isoOrNull, MINUTE, type Range } from '../../model/time';
import { alerts } from '../../store/db/alert-schema';
import { isAmong } from '../../store/db/bulk';
import type { Db } from '../../store/db/database';
import { inMemory } from '../../store/db/memory';
import { inBatches } from '../../store/db/steps';
import { deploySchema, deploysIn, readRunsOf, type VersionRun } from '../../store/deploys/runs';
import { readOverrides, wasInForce } from '../../store/overrides/read-overrides';
import { widen } from '../../store/rollups/grains';
import { readServers, type ServerRow } from '../../store/servers/find-server';

const MAX_MARKS = 1_000;
const RUNS_KEPT_MS = MINUTE;

export const marksSchema = object({
  deploys: deploySchema.extend(where).array().describe('The newest 1,000, as with alerts.'),
  alerts: object({
    id: text,
    ...where,
    severity: z.enum(SEVERITIES),
    since: time,
    endedAt: maybeTime,
  }).array(),
  overrides: object({ ...where, createdAt: time, endsAt: time }).array(),
});
export type Marks = z.infer<typeof marksSchema>;

/** A month of versions is much to read for a whole fleet. A server's is read again once it names another version, or after a minute. */
async function readKeptRuns(
  db: Db,
  servers: readonly ServerRow[],
  now: number,
): Promise<(serverId: number) => VersionRun[]> {
  const kept = inMemory(
    db,
    'runs',
    () => new Map<number, { version: string | null; at: number; runs: VersionRun[] }>(),
  );
  const outdated = servers.filter(({ id, version }) => {
    const last = kept.get(id);
    return version !== null && (last?.version !== version || Math.abs(now - last.at) > RUNS_KEPT_MS);
  });
  await inBatches(outdated, async (some) => {
    const runsOf = await readRunsOf(db, idsOf(some));
    for (const { id, version } of some) kept.set(id, { version, at: now, runs: runsOf.get(id) ?? [] });
  });
  return (serverId) => kept.get(serverId)?.runs ?? [];
}

export async function listMarks(
  db: Db,
  query: { range: Range; environment?: string },
  now: number,
): Promise<Marks> {
  const range = widen(query.range, now);
  const servers = await readServers(db, query.environment);
  const namesOf = new Map(servers.map(({ id, name, environment }) => [id, { server: name, environment }]));
  const [runsOf, rows, overrides] = await Promise.all([
    readKeptRuns(db, servers, now),
    db
      .select(pick(alerts, 'id', 'serverId', 'severity', 'since', 'endedAt'))
      .from(alerts)
      .where(
        and(
          isAmong(alerts.serverId, idsOf(servers)),
          lt(alerts.since, range.to),
          or(isNull(alerts.endedAt), gte(alerts.endedAt, range.from)),
        ),
      )
      .orderBy(desc(alerts.since), alerts.id)
      .limit(MAX_MARKS),
    readOverrides(db, wasInForce(range)),
  ]);
  const deploys = servers.flatMap(({ id }) =>
    deploysIn(runsOf(id), range).map((deploy) => ({ ...deploy, ...namesOf.get(id)! })),
  );
  return {
    deploys: deploys.toSorted((a, b) => Date.parse(b.at) - Date.parse(a.at)).slice(0, MAX_MARKS),
    alerts: rows.map(({ id, serverId, severity, since, endedAt }) => ({
      id,
      severity: severity as Severity,
      ...namesOf.get(serverId)!,
      since: iso(since),
      endedAt: isoOrNull(endedAt),
    })),
    overrides: overrides.flatMap(({ serverId, createdAt, endsAt }) =>
      namesOf.has(serverId)
        ? { ...namesOf.get(serverId)!, createdAt: iso(createdAt), endsAt: iso(endsAt) }
        : [],
    ),
  };
}
