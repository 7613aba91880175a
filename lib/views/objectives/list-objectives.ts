import { z } from 'zod';
import { readObjectives, type ServerObjective } from '../../alerts/objectives/read-objectives';
import { type ProfileOf, readProfiles } from '../../alerts/servers/profile';
import type { AlertConfig } from '../../alerts/settings/setup';
import { groupBy, idsOf, pick } from '../../model/collections';
import { budgetLeftOf, budgetShareOf, DEFAULT_DAYS, suggestTarget } from '../../model/objective';
import { isOwnedBy } from '../../model/owners';
import {
  each,
  maybeNumber,
  maybeText,
  maybeTime,
  named,
  number,
  object,
  time,
  where,
} from '../../model/shapes';
import { share } from '../../model/stats';
import { DAY, iso, isoOrNull, type Range } from '../../model/time';
import { describeNotVisible } from '../../model/visibility';
import type { Db } from '../../store/db/database';
import {
  countDays,
  type Counts,
  type Step,
  sumOfSteps,
  wholeServer,
  windowBefore,
} from '../../store/rollups/good-calls';
import { recall, type Remember } from '../../store/rollups/remember';
import { chooseServers, hasRetired, readRetired, type ServerRow } from '../../store/servers/find-server';

const measured = {
  ...where,
  owner: maybeText,
  calls: number.describe('Those that ran, less the cancelled ones.'),
  bad: number,
  achieved: maybeNumber.describe('The share of calls that were good.'),
  caveat: maybeText.describe(
    'Which failures the source cannot show. More calls may have been bad than are counted.',
  ),
};

export const objectiveSchema = named(
  'Objective',
  object({
    ...measured,
    tool: maybeText.describe('Null for the whole server.'),
    target: number.describe('The share of calls that must be good.'),
    underMs: maybeNumber,
    days: number,
    source: z.enum(['file', 'browser']),
    from: time.describe('Where the calls begin that are counted.'),
    slow: number.describe('The bad calls that were successes.'),
    allowed: number.describe('How many of these calls may be bad.'),
    budgetLeft: maybeNumber.describe('1 − bad ÷ allowed. It can be negative, and is null without calls.'),
    burnDown: number.array().describe('The budget that was left after each day with calls.'),
  }),
);
export type ObjectiveView = z.infer<typeof objectiveSchema>;

export const objectiveListSchema = object({
  objectives: objectiveSchema.array().describe('The least budget left comes first.'),
  suggestions: object({ ...measured, ...each(number, 'target', 'days') })
    .array()
    .describe('A target for each server that has no objective and enough calls, the busiest first.'),
  syntheticUntil: maybeTime.describe('Up to here, some of the history is made up.'),
  now: time,
});
export type ObjectiveList = z.infer<typeof objectiveListSchema>;

export type FleetFilter = Partial<Record<'server' | 'environment' | 'owner', string>>;

/** The servers that a question is about, and what is needed to count their calls. */
export interface Chosen {
  servers: ServerRow[];
  profileOf: ProfileOf;
  objectives: ServerObjective[];
  remember: Remember;
}

/** With `retiredSince`, servers that were retired from then on are chosen too, but not their objectives. */
export async function choose(
  db: Db,
  config: Pick<AlertConfig, 'servers'>,
  filter: FleetFilter,
  now: number,
  retiredSince?: number,
): Promise<Chosen> {
  const profileOf = await readProfiles(db, config);
  const retired =
    retiredSince === undefined || filter.server
      ? []
      : (await readRetired(db, filter.environment)).filter(({ retiredAt }) => retiredAt! >= retiredSince);
  const servers = [...(await chooseServers(db, filter)), ...retired].filter(
    (server) => filter.owner === undefined || isOwnedBy(filter.owner, profileOf(server).owner),
  );
  return {
    servers,
    profileOf,
    objectives: await readObjectives(
      db,
      filter.server ? servers : servers.filter((one) => !hasRetired(one)),
      profileOf,
    ),
    remember: await recall(db, idsOf(servers), now),
  };
}

/** Each objective's window, if that ended at `end`, and its calls by day. */
export async function countWindows(
  db: Db,
  { objectives, remember }: Chosen,
  end: number,
  now: number,
): Promise<Map<ServerObjective, { range: Range; steps: Step[] }>> {
  const windows = new Map<ServerObjective, { range: Range; steps: Step[] }>();
  for (const [days, alike] of groupBy(objectives, (one) => one.days)) {
    const range = windowBefore(end, days * DAY, now);
    const stepsOf = await countDays(db, remember, alike, range, now);
    for (const one of alike) windows.set(one, { range, steps: stepsOf(one) });
  }
  return windows;
}

export const achievedIn = ({ calls, bad }: Counts): number | null => share(calls - bad, calls);

const measuredOf = (
  server: ServerObjective['server'],
  profileOf: ProfileOf,
  counts: Counts,
): Pick<ObjectiveView, keyof typeof measured> => ({
  server: server.name,
  environment: server.environment,
  owner: profileOf(server).owner,
  calls: counts.calls,
  bad: counts.bad,
  achieved: achievedIn(counts),
  caveat: describeNotVisible(counts, counts.calls) ?? null,
});

/** What is left of the whole window's budget after each step. So it starts near 1, and ends at `budgetLeft`. */
export function burnDownOf(target: number, steps: readonly Step[]): number[] {
  const { calls } = sumOfSteps(steps);
  let bad = 0;
  return steps.map((step) =>
    Number((budgetLeftOf(target, { calls, bad: (bad += step.bad) }) ?? 1).toFixed(4)),
  );
}

export function viewOfObjective(
  one: ServerObjective,
  profileOf: ProfileOf,
  range: Range,
  steps: readonly Step[],
): ObjectiveView {
  const counts = sumOfSteps(steps);
  return {
    ...measuredOf(one.server, profileOf, counts),
    ...pick(one, 'tool', 'target', 'underMs', 'days', 'source'),
    from: iso(range.from),
    slow: counts.slow,
    allowed: Number((budgetShareOf(one.target) * counts.calls).toPrecision(12)),
    budgetLeft: budgetLeftOf(one.target, counts),
    burnDown: burnDownOf(one.target, steps),
  };
}

export const leastBudgetFirst = (
  a: { budgetLeft: number | null },
  b: { budgetLeft: number | null },
): number => (a.budgetLeft ?? 2) - (b.budgetLeft ?? 2);

export async function readBudgets(db: Db, chosen: Chosen, now: number): Promise<ObjectiveView[]> {
  return Array.from(await countWindows(db, chosen, now, now), ([one, { range, steps }]) =>
    viewOfObjective(one, chosen.profileOf, range, steps),
  ).toSorted(leastBudgetFirst);
}

async function suggest(
  db: Db,
  { servers, objectives, profileOf, remember }: Chosen,
  now: number,
): Promise<ObjectiveList['suggestions']> {
  const covered = new Set(objectives.map(({ serverId }) => serverId));
  const bare = servers
    .filter(({ id }) => !covered.has(id))
    .map((server) => ({ ...wholeServer(server.id), server }));
  const stepsOf = await countDays(db, remember, bare, windowBefore(now, DEFAULT_DAYS * DAY, now), now);
  return bare
    .flatMap((one) => {
      const counts = sumOfSteps(stepsOf(one));
      const target = suggestTarget(counts);
      return target ? { ...measuredOf(one.server, profileOf, counts), target, days: DEFAULT_DAYS } : [];
    })
    .toSorted((a, b) => b.calls - a.calls);
}

export const syntheticUntilOf = (servers: readonly ServerRow[]): string | null =>
  isoOrNull(servers.reduce((latest, { syntheticUntil }) => Math.max(latest, syntheticUntil ?? 0), 0) || null);

export async function listObjectives(
  db: Db,
  config: Pick<AlertConfig, 'servers'>,
  filter: FleetFilter,
  now: number,
): Promise<ObjectiveList> {
  const chosen = await choose(db, config, filter, now);
  return {
    objectives: await readBudgets(db, chosen, now),
    suggestions: await suggest(db, chosen, now),
    syntheticUntil: syntheticUntilOf(chosen.servers),
    now: iso(now),
  };
}
