/** The weekly review, which sets seven days against the seven before. Days are those of UTC, as their rollups are. */
import { adviseFleet } from '../../advice/advise-fleet';
import { gainInWords, hasUnusableWait, headlineOf } from '../../advice/words';
import type { AlertSetup } from '../../alerts/settings/setup';
import { idsOf, pick } from '../../model/collections';
import { budgetLeftOf } from '../../model/objective';
import { ceilTo, DAY, iso, type Range } from '../../model/time';
import { describeNotVisible } from '../../model/visibility';
import type { Db } from '../../store/db/database';
import {
  countDays,
  type Counts,
  type Measured,
  sumOfSteps,
  wholeServer,
} from '../../store/rollups/good-calls';
import {
  achievedIn,
  choose,
  type Chosen,
  countWindows,
  type FleetFilter,
  leastBudgetFirst,
  syntheticUntilOf,
} from '../objectives/list-objectives';
import { findRegressions, type Weeks } from './regressions';
import { markdownOfReview } from './review-markdown';
import { LISTED, type Review } from './review-schema';
import { describeWorst, figuresOfIncidents, readWeekIncidents } from './week-incidents';

const WEEK = 7 * DAY;

async function countWeeks(
  db: Db,
  { remember }: Chosen,
  all: readonly Measured[],
  ranges: Weeks<Range>,
  now: number,
): Promise<(one: Measured) => Weeks<Counts>> {
  const { from } = ranges.week;
  const stepsOf = await countDays(db, remember, all, { from: ranges.before.from, to: ranges.week.to }, now);
  return (one) => ({
    week: sumOfSteps(stepsOf(one).filter(({ at }) => at >= from)),
    before: sumOfSteps(stepsOf(one).filter(({ at }) => at < from)),
  });
}

async function reviewBudgets(
  db: Db,
  chosen: Chosen,
  ranges: Weeks<Range>,
  now: number,
): Promise<Review['budgets']> {
  const windows = {
    week: await countWindows(db, chosen, Math.min(ranges.week.to, now), now),
    before: await countWindows(db, chosen, ranges.before.to, now),
  };
  const weeksOf = await countWeeks(db, chosen, chosen.objectives, ranges, now);
  return chosen.objectives
    .map((one) => {
      const weeks = weeksOf(one);
      const at = (key: keyof typeof weeks): Review['budgets'][number]['week'] => ({
        budgetLeft: budgetLeftOf(one.target, sumOfSteps(windows[key].get(one)!.steps)),
        achieved: achievedIn(weeks[key]),
      });
      return {
        server: one.server.name,
        environment: one.server.environment,
        ...pick(one, 'tool', 'target', 'underMs'),
        caveat: describeNotVisible(weeks.week, weeks.week.calls) ?? null,
        week: at('week'),
        before: at('before'),
      };
    })
    .toSorted((a, b) => leastBudgetFirst(a.week, b.week));
}

async function reviewTimeouts(
  db: Db,
  { servers }: Chosen,
  filter: FleetFilter,
  now: number,
): Promise<Review['timeouts']> {
  const chosen = new Set(servers.map(({ name, environment }) => `${environment}\n${name}`));
  const { advice } = await adviseFleet(db, pick(filter, 'server', 'environment'), now);
  return advice
    .filter((one) => chosen.has(`${one.environment}\n${one.server}`))
    .filter(
      (one) => one.cutsGoodCalls || hasUnusableWait(one) || ['set', 'raise', 'lower'].includes(one.verdict),
    )
    .slice(0, LISTED.timeouts)
    .map((one) => ({
      ...pick(one, 'server', 'environment', 'kind', 'name', 'limitMs', 'timeoutMs'),
      advice: headlineOf(one),
      gain: gainInWords(one),
    }));
}

/** The week ends with the day in which `end` lies, or at `end` if that is a midnight. */
export async function reviewWeek(
  db: Db,
  setup: AlertSetup,
  filter: FleetFilter,
  end: number,
  now: number,
): Promise<Review> {
  const to = ceilTo(end >= now ? now + 1 : end, DAY);
  const ranges = { week: { from: to - WEEK, to }, before: { from: to - 2 * WEEK, to: to - WEEK } };
  // A server is often retired just after its last incident, which still belongs to the week.
  const chosen = await choose(db, setup, filter, now, ranges.before.from);
  const whole = chosen.servers.map((server) => ({ ...wholeServer(server.id), server }));
  const weeksOf = await countWeeks(db, chosen, whole, ranges, now);
  const servers = whole.map((one) => ({ server: one.server, ...weeksOf(one) }));
  const budgets = await reviewBudgets(db, chosen, ranges, now);
  const incidents = {
    week: await readWeekIncidents(db, idsOf(chosen.servers), ranges.week, now),
    before: await readWeekIncidents(db, idsOf(chosen.servers), ranges.before, now),
  };
  const figuresOf = (key: keyof typeof ranges): Review['week'] => {
    const counts = sumOfSteps(servers.map((one) => one[key]));
    return {
      from: iso(ranges[key].from),
      to: iso(ranges[key].to),
      calls: counts.calls,
      failed: counts.bad,
      caveat: describeNotVisible(counts, counts.calls) ?? null,
      overspent: budgets.filter((one) => (one[key].budgetLeft ?? 0) < 0).length,
      ...figuresOfIncidents(incidents[key]),
    };
  };
  const review = {
    week: figuresOf('week'),
    before: figuresOf('before'),
    isCurrent: to > now,
    objectives: budgets.length,
    budgets: budgets.slice(0, LISTED.budgets),
    incidents: await describeWorst(db, incidents.week),
    regressions: await findRegressions(db, chosen.remember, servers, ranges),
    timeouts: to > now ? await reviewTimeouts(db, chosen, filter, now) : [],
    syntheticUntil: syntheticUntilOf(chosen.servers),
    now: iso(now),
  };
  return { ...review, markdown: markdownOfReview(review, filter, setup.baseUrl) };
}
