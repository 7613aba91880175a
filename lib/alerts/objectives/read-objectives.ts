import { and, eq, inArray, sql } from 'drizzle-orm';
import { groupBy } from '../../model/collections';
import { ALL_TOOLS } from '../../model/tally';
import { isAmong } from '../../store/db/bulk';
import type { Db } from '../../store/db/database';
import { series } from '../../store/db/schema';
import { inBatches } from '../../store/db/steps';
import type { Measured } from '../../store/rollups/good-calls';
import type { NamedServer } from '../../store/servers/find-server';
import type { ProfileOf, SetObjective } from '../servers/profile';

export interface ServerObjective extends SetObjective, Measured {
  server: NamedServer;
}

/** The servers' objectives, each with the calls that it is about. A pattern's objective for a tool holds only where there is that tool. */
export async function readObjectives(
  db: Db,
  servers: readonly NamedServer[],
  profileOf: ProfileOf,
): Promise<ServerObjective[]> {
  const all = servers.flatMap((server) =>
    profileOf(server).objectives.map((one) => ({ ...one, server, serverId: server.id })),
  );
  const found: { id: number; serverId: number; name: string }[] = [];
  await inBatches(
    all.filter(({ tool }) => tool !== null),
    async (batch) => {
      const names = [...new Set(batch.map(({ tool }) => tool!))].map((name) => sql`lower(${name}::text)`);
      const isWanted = and(
        isAmong(
          series.serverId,
          batch.map(({ serverId }) => serverId),
        ),
        eq(series.kind, 'tool'),
        inArray(sql`lower(${series.name})`, names),
      );
      found.push(
        ...(await db
          .select({ id: series.id, serverId: series.serverId, name: series.name })
          .from(series)
          .where(isWanted)),
      );
    },
  );
  const toolsOf = groupBy(
    found.toSorted((a, b) => a.id - b.id),
    ({ serverId, name }) => `${serverId} ${name.toLowerCase()}`,
  );
  return all.flatMap((one) => {
    if (one.tool === null) return { ...one, seriesId: ALL_TOOLS };
    // Letter case matters only between tools that differ in nothing else.
    const similar = toolsOf.get(`${one.serverId} ${one.tool.toLowerCase()}`) ?? [];
    const tool = similar.find(({ name }) => name === one.tool) ?? similar[0];
    return tool || !one.byPattern ? { ...one, tool: tool?.name ?? one.tool, seriesId: tool?.id } : [];
  });
}
