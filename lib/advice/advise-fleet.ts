import type { z } from 'zod';
import { RequestError } from '../model/errors';
import { cleanName } from '../model/names';
import { object, time } from '../model/shapes';
import { iso } from '../model/time';
import type { Db } from '../store/db/database';
import { chooseServers } from '../store/servers/find-server';
import { adviseServer, type ToolAdvice, toolAdviceSchema } from './advise-server';
import { hasUnusableWait, soonerBy } from './words';

export const fleetAdviceSchema = object({ advice: toolAdviceSchema.array(), now: time });
export type FleetAdvice = z.infer<typeof fleetAdviceSchema>;

const urgency = (advice: ToolAdvice): number => Number(advice.cutsGoodCalls || hasUnusableWait(advice));
const isChange = ({ verdict }: ToolAdvice): number =>
  Number(!['keep', 'provisional', 'insufficient_data', 'not_visible'].includes(verdict));

/** Cut-off calls rank first, since losing a good call costs more than any wait. */
const byGain = (a: ToolAdvice, b: ToolAdvice): number =>
  urgency(b) - urgency(a) ||
  b.cutCalls - a.cutCalls ||
  b.wastedMs - a.wastedMs ||
  b.remarks.length - a.remarks.length ||
  isChange(b) - isChange(a) ||
  soonerBy(b) * b.samples - soonerBy(a) * a.samples ||
  b.samples - a.samples;

/** Returns advice for the fleet, with the most to gain first. */
export async function adviseFleet(
  db: Db,
  query: Partial<Record<'server' | 'environment' | 'tool' | 'job', string>>,
  now: number,
): Promise<FleetAdvice> {
  const kind = query.job === undefined ? 'tool' : 'job';
  const only =
    query[kind] === undefined ? undefined : ({ kind, name: cleanName(query[kind]) ?? '' } as const);
  const advice: ToolAdvice[] = [];
  for (const server of await chooseServers(db, query)) {
    advice.push(...(await adviseServer(db, server, now, only)));
    // The embedded database never yields, and ingest must not wait for the whole fleet's advice.
    await new Promise((resolve) => setImmediate(resolve));
  }
  if (only && advice.length === 0)
    throw new RequestError(404, `there is no advice for a ${kind} named "${only.name}"`);
  return { advice: advice.toSorted(byGain), now: iso(now) };
}
