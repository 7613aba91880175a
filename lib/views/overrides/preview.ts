/** What an override would have done to the recent calls, and which processes would obey it. */
import type { z } from 'zod';
import { WHOLE_SERVER } from '../../../protocol/conventions';
import { type OverrideSettings, withinBounds } from '../../../protocol/overrides';
import { RequestError } from '../../model/errors';
import { formatAge, formatDuration } from '../../model/format';
import { frame, frameOf } from '../../model/frame';
import { describeControl } from '../../model/override-words';
import { named, text } from '../../model/shapes';
import { ALL_TOOLS, emptyTally, LATENCIES, type Tally } from '../../model/tally';
import { MINUTE, type Range } from '../../model/time';
import type { Db } from '../../store/db/database';
import { sumOfCounts } from '../../store/live/instance-counts';
import { findTool } from '../../store/overrides/change-overrides';
import { type Obedience, readObedience } from '../../store/overrides/obedience';
import { widen } from '../../store/rollups/grains';
import { readTallies } from '../../store/rollups/read';
import { describeEffect, effectOf, effectSchema } from './effect';
import { controlSchema, countControl } from './list-overrides';

export const previewSchema = named(
  'OverridePreview',
  effectSchema.extend({
    ...frame,
    summary: text,
    control: controlSchema,
    warnings: text.array().describe('Why it would not take effect as it was asked for.'),
  }),
);
export type Preview = z.infer<typeof previewSchema>;

/** `range` must be widened. */
export async function readCalls(db: Db, serverId: number, seriesId: number, range: Range): Promise<Tally> {
  const query = { serverIds: [serverId], seriesIds: [seriesId], range };
  return (await readTallies(db, query, [...LATENCIES, 'ranOn']))[0]?.tally ?? emptyTally();
}

/** What the processes that obey overrides would make of this one, with the commonest result first. */
export function underBounds(
  asked: OverrideSettings,
  tool: string | undefined,
  all: readonly Obedience[],
): (OverrideSettings & { count: number })[] {
  const results = all.flatMap(({ control, count }) => {
    const boundsOf = (name: string | undefined) => control?.bounds.find((one) => one.tool === name);
    const bounds = boundsOf(tool) ?? boundsOf(WHOLE_SERVER);
    return bounds ? { ...withinBounds(asked, bounds), count } : [];
  });
  return results.toSorted((a, b) => b.count - a.count);
}

function warningsOf(asked: OverrideSettings, tool: string | undefined, all: readonly Obedience[]): string[] {
  const [results, control] = [underBounds(asked, tool, all), countControl(all)];
  const on = (some: typeof results): string =>
    some.length < results.length ? ` on ${sumOfCounts(some)} of the ${sumOfCounts(results)} that obey` : '';
  const barred = (key: keyof OverrideSettings, what: string): string | false => {
    const some = results.filter((result) => asked[key] && !result[key]);
    return some.length > 0 && `The server's bounds do not allow ${what}${on(some)}`;
  };
  const held = results.filter(({ timeoutMs }) => timeoutMs && timeoutMs !== asked.timeoutMs);
  return [
    results.length === 0
      ? 'No running process of this server obeys overrides, so it would change nothing until one does'
      : control.instances < control.ofInstances && `Only ${describeControl(control)} would obey it`,
    barred('timeoutMs', 'another timeout'),
    barred('circuit', asked.circuit === 'open' ? 'opening the circuit' : 'closing the circuit'),
    held[0] &&
      `The server's bounds would hold the timeout at ${formatDuration(held[0].timeoutMs!)}${on(held)}`,
  ].filter((warning) => typeof warning === 'string');
}

export async function previewOverride(
  db: Db,
  server: { id: number },
  query: OverrideSettings & { range: Range; tool?: string },
  now: number,
): Promise<Preview> {
  const asked = { timeoutMs: query.timeoutMs, circuit: query.circuit };
  if (!asked.timeoutMs && !asked.circuit)
    throw new RequestError(400, 'timeoutMs is missing, and so is circuit: give at least one');
  const given = query.tool === WHOLE_SERVER ? undefined : query.tool;
  const tool = given === undefined ? undefined : await findTool(db, server.id, given);
  const range = widen(query.range, now);
  const tally =
    given !== undefined && !tool
      ? emptyTally()
      : await readCalls(db, server.id, tool?.id ?? ALL_TOOLS, range);
  const all = (await readObedience(db, [server.id], now))(server.id);
  const name = tool?.name ?? given;
  // The figures are those of the timeout that most processes would really use.
  const timeoutMs = underBounds(asked, name, all).find((one) => one.timeoutMs)?.timeoutMs ?? asked.timeoutMs;
  const effect = effectOf(tally, { ...asked, timeoutMs });
  const length = formatAge(Math.ceil((Math.min(now, range.to) - range.from) / MINUTE) * MINUTE);
  return {
    ...frameOf(range, now),
    ...effect,
    summary: describeEffect(effect, asked, range.to >= now ? `in the last ${length}` : `in those ${length}`),
    control: countControl(all),
    warnings: warningsOf(asked, name, all),
  };
}
