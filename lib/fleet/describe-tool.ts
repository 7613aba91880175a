import { WHOLE_SERVER } from '../../shim/src/conventions';
import type { Db } from '../db/database';
import { RequestError } from '../errors';
import { cleanName } from '../ingest/names';
import type { Range } from '../time';
import { describeServer, type ServerDetail, type ToolStats } from './describe-server';
import type { ServerRow } from './find-server';
import type { Frame } from './frame';

export interface ToolDetail
  extends
    Frame,
    ToolStats,
    Pick<ServerDetail, 'toolCircuits' | 'circuitHistory' | 'liveInstances' | 'syntheticUntil'> {
  server: string;
}

/** Its circuits include those that guard the whole server. */
export async function describeTool(
  db: Db,
  server: ServerRow,
  given: string,
  range: Range,
  now: number,
): Promise<ToolDetail> {
  const name = cleanName(given) ?? '';
  const detail = await describeServer(db, server, range, now);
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
