/** One objective's burn-down, and the incidents that spent its budget. */
import { and, eq, gte, isNull, lt, or } from 'drizzle-orm';
import type { z } from 'zod';
import type { ServerObjective } from '../../alerts/objectives/read-objectives';
import type { AlertConfig } from '../../alerts/settings/setup';
import { ruleNameSchema } from '../../alerts/state/facts';
import { headlineOf } from '../../alerts/state/judge';
import { readAlerts } from '../../alerts/state/store-alerts';
import { RequestError } from '../../model/errors';
import { subjectOfObjective } from '../../model/objective';
import { each, maybeTime, named, number, object, text, time } from '../../model/shapes';
import { DAY, iso, isoOrNull, type Range } from '../../model/time';
import { alerts } from '../../store/db/alert-schema';
import type { Db } from '../../store/db/database';
import { inBatches } from '../../store/db/steps';
import { readSteps, type Step } from '../../store/rollups/good-calls';
import { finestWidth, stepFor, stepsIn, widen } from '../../store/rollups/grains';
import { burnDownOf, choose, countWindows, objectiveSchema, viewOfObjective } from './list-objectives';

const POINTS = 120;
const MAX = { alertsRead: 300, listed: 10 };

export const objectiveDetailSchema = named(
  'ObjectiveDetail',
  object({
    objective: objectiveSchema,
    stepMs: number,
    points: object({ at: time, ...each(number, 'calls', 'bad', 'budgetLeft') })
      .array()
      .describe('Steps from the first call on, each with the budget that was left at its end.'),
    incidents: object({
      ...each(text, 'id', 'summary'),
      rule: ruleNameSchema,
      since: time,
      endedAt: maybeTime,
      bad: number.describe('The bad calls of its minutes, or of its hours once it is two days old.'),
      spent: number.describe('Their share of the budget.'),
    })
      .array()
      .describe(`The ${MAX.listed} that spent the most.`),
    badElsewhere: number.describe('The bad calls outside these incidents.'),
    now: time,
  }),
);
export type ObjectiveDetail = z.infer<typeof objectiveDetailSchema>;

/** The window without the empty stretch at its start, so that a young server's chart is not mostly blank. */
async function rangeWithCalls(
  db: Db,
  one: ServerObjective,
  window: Range,
  days: readonly Step[],
  now: number,
): Promise<Range> {
  const from = Math.max(window.from, days[0]?.at ?? now);
  const step = finestWidth(from, now);
  const [first] =
    days.length > 3
      ? []
      : (
          await readSteps(db, [one], { range: widen({ from, to: now }, now), step: Math.max(step, DAY / 96) })
        )(one.serverId);
  return widen({ from: Math.max(from, first?.at ?? from), to: now }, now);
}

async function readIncidents(
  db: Db,
  one: ServerObjective,
  window: Range,
  allowed: number,
  now: number,
): Promise<ObjectiveDetail['incidents']> {
  const isWithin = and(
    lt(alerts.since, now),
    or(isNull(alerts.resolvedAt), gte(alerts.resolvedAt, window.from)),
  );
  const found = await readAlerts(db, and(eq(alerts.serverId, one.serverId), isWithin), MAX.alertsRead);
  // Two incidents can share a rollup, which then counts for the first.
  let done = window.from;
  const periods = found.toReversed().map(({ alert }, at) => {
    const { from, to } = widen(
      { from: alert.since, to: Math.max(alert.since + 1, alert.endedAt ?? now) },
      now,
    );
    return { alert, at, from: Math.max(from, done), to: (done = Math.max(done, to)) };
  });
  const badOf = new Map<number, number>();
  await inBatches(
    periods.filter(({ from, to }) => from < to),
    async (batch) => {
      for (const { at, bad } of (await readSteps(db, [one], { periods: batch }))(one.serverId))
        badOf.set(at, bad);
    },
  );
  return periods
    .map(({ alert: { id, rule, findings, since, endedAt }, at }) => {
      const bad = badOf.get(at) ?? 0;
      return {
        id,
        rule,
        summary: headlineOf(findings).summary,
        since: iso(since),
        endedAt: isoOrNull(endedAt),
        bad,
        spent: bad / allowed,
      };
    })
    .filter(({ bad }) => bad > 0)
    .toSorted((a, b) => b.bad - a.bad)
    .slice(0, MAX.listed);
}

export async function describeObjectiveOf(
  db: Db,
  config: Pick<AlertConfig, 'servers'>,
  { tool = null, ...server }: { server: string; environment?: string; tool?: string | null },
  now: number,
): Promise<ObjectiveDetail> {
  const chosen = await choose(db, config, server, now);
  const one = chosen.objectives.find((own) => subjectOfObjective(own) === subjectOfObjective({ tool }));
  if (!one) throw new RequestError(404, `this ${tool === null ? 'server' : 'tool'} has no objective`);
  const { range: window, steps: days } = (
    await countWindows(db, { ...chosen, objectives: [one] }, now, now)
  ).get(one)!;
  const objective = viewOfObjective(one, chosen.profileOf, window, days);

  const range = await rangeWithCalls(db, one, window, days, now);
  const stepMs = stepFor(range, POINTS, now);
  const steps = (await readSteps(db, [one], { range, step: stepMs }))(one.serverId);
  const burnDown = burnDownOf(one.target, steps);
  const byStart = new Map(steps.map((step, at) => [step.at, { ...step, budgetLeft: burnDown[at]! }]));
  let budgetLeft = 1;
  const points = (objective.calls > 0 ? stepsIn(range, stepMs) : []).map((at) => {
    const step = byStart.get(at);
    budgetLeft = step?.budgetLeft ?? budgetLeft;
    return { at: iso(at), calls: step?.calls ?? 0, bad: step?.bad ?? 0, budgetLeft };
  });
  const incidents = objective.bad > 0 ? await readIncidents(db, one, window, objective.allowed, now) : [];
  const badElsewhere = Math.max(
    0,
    incidents.reduce((left, { bad }) => left - bad, objective.bad),
  );
  return { objective, stepMs, points, incidents, badElsewhere, now: iso(now) };
}
