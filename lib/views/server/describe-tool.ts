import type { z } from 'zod';
import { WHOLE_SERVER } from '../../../protocol/conventions';
import { RequestError } from '../../model/errors';
import { frame } from '../../model/frame';
import { cleanName } from '../../model/names';
import { named, text } from '../../model/shapes';
import type { Range } from '../../model/time';
import type { Db } from '../../store/db/database';
import type { ServerRow } from '../../store/servers/find-server';
import { describeServer, serverDetailSchema, toolStatsSchema } from './describe-server';
import type { Narrowing } from './read-tallies';

export const toolDetailSchema = named(
  'Tool',
  serverDetailSchema
    .pick({ toolCircuits: true, circuitHistory: true, liveInstances: true, syntheticUntil: true })
    .extend({ ...frame, ...toolStatsSchema.shape, server: text }),
);
export type ToolDetail = z.infer<typeof toolDetailSchema>;

/** A tool's circuits include those that guard the whole server. */
export async function describeTool(
  db: Db,
  server: ServerRow,
  given: string,
  range: Range,
  now: number,
  only?: Narrowing,
): Promise<ToolDetail> {
  const name = cleanName(given) ?? '';
  const detail = await describeServer(db, server, range, now, undefined, only);
  const stats =
    detail.tools.find((tool) => tool.name === name) ??
    detail.tools.find((tool) => tool.name.toLowerCase() === name.toLowerCase());
  if (!stats) throw new RequestError(404, `"${server.name}" has reported no tool named "${name}"`);
  const guards = ({ tool }: { tool: string }): boolean => tool === stats.name || tool === WHOLE_SERVER;
  const { from, to, liveInstances, syntheticUntil } = detail;
  return {
    ...stats,
    from,
    to,
    now: detail.now,
    server: server.name,
    liveInstances,
    syntheticUntil,
    toolCircuits: detail.toolCircuits.filter(guards),
    circuitHistory: detail.circuitHistory.filter(guards),
  };
}
