import type { AlertConfig } from '../../alerts/settings/setup';
import type { Db } from '../../store/db/database';
import { type Family, gauge } from '../metrics/exposition';
import { choose, type ObjectiveView, readBudgets } from './list-objectives';

export async function objectiveMetrics(
  db: Db,
  config: Pick<AlertConfig, 'servers'>,
  now: number,
): Promise<Family[]> {
  const budgets = await readBudgets(db, await choose(db, config, {}, now), now);
  const each = (name: string, help: string, valueOf: (one: ObjectiveView) => number | null): Family =>
    gauge(
      `objective_${name}`,
      help,
      budgets.map((one) => [
        { server: one.server, environment: one.environment, tool: one.tool ?? '' },
        valueOf(one),
      ]),
    );
  return [
    each('target_ratio', 'The share of calls that must be good.', ({ target }) => target),
    each(
      'budget_left_ratio',
      'The share of the error budget that is left. It can be negative.',
      ({ budgetLeft }) => budgetLeft,
    ),
    each('calls', "The calls in the objective's window.", ({ calls }) => calls),
    each('bad_calls', 'Those of them that failed or were too slow.', ({ bad }) => bad),
    each('not_visible', '1 if the source of some of those calls cannot show every failure.', ({ caveat }) =>
      Number(caveat !== null),
    ),
  ];
}
