/** Lays the fleet out as rows of cells, the most troubled first. */
import { groupBy } from '../../model/collections';
import { type Filter, slowSuccesses, timeOfSteps } from '../../model/figure-filters';
import { floorTo } from '../../model/time';
import { type StepCounts, type Trouble, troubleOf, TROUBLES } from '../../model/trouble';
import type { Marks } from './list-marks';
import type { Fleet, FleetServer } from './list-servers';

export interface Cell extends StepCounts {
  at: number;
  trouble: Trouble;
  /** The version that was deployed in this step. */
  deploy: string | undefined;
  isAlerting: boolean;
  isOverridden: boolean;
}

export interface HeatRow {
  key: string;
  server: FleetServer;
  cells: Cell[];
}

const keyOf = (name: string, environment: string): string => `${environment}\n${name}`;

export const isTroubled = ({ trouble }: Cell): boolean =>
  TROUBLES.indexOf(trouble) > TROUBLES.indexOf('fine');

/** One bad step outweighs many that were slightly off. */
const WEIGHTS: Record<Trouble, number> = { idle: 0, fine: 0, some: 1, slow: 30, many: 40, most: 100 };

const ALERT_WEIGHTS: Record<string, number> = { none: 0, warning: 1e5, critical: 1e6 };

export function heatRowsOf(fleet: Fleet, servers: readonly FleetServer[], marks: Marks): HeatRow[] {
  const stepMs = fleet.sparklineStepMs;
  const first = floorTo(Date.parse(fleet.from), stepMs);
  const deploysOf = groupBy(marks.deploys, ({ server, environment }) => keyOf(server, environment));
  const alertsOf = groupBy(marks.alerts, ({ server, environment }) => keyOf(server, environment));
  const overridesOf = groupBy(marks.overrides, ({ server, environment }) => keyOf(server, environment));
  const rows = servers.map((server) => {
    const key = keyOf(server.name, server.environment);
    const { calls, bad, slow } = server.sparkline;
    const deploys = new Map(
      deploysOf
        .get(key)
        ?.toReversed()
        .map(({ at, version }) => [floorTo(Date.parse(at), stepMs), version]),
    );
    const alerts = (alertsOf.get(key) ?? []).map(
      ({ since, endedAt }) => [Date.parse(since), Date.parse(endedAt ?? fleet.now)] as const,
    );
    const overrides = overridesOf.get(key) ?? [];
    const cells = calls.map((count, index): Cell => {
      const at = first + index * stepMs;
      const counts = { calls: count, bad: bad[index]!, slow: slow[index]! };
      const isAlerting = alerts.some(([from, to]) => from < at + stepMs && to >= at);
      const isOverridden = overrides.some(
        ({ createdAt, endsAt }) => Date.parse(createdAt) < at + stepMs && Date.parse(endsAt) > at,
      );
      return Object.assign(counts, {
        at,
        trouble: troubleOf(counts),
        deploy: deploys.get(at),
        isAlerting,
        isOverridden,
      });
    });
    const weight = cells.reduce(
      (sum, { trouble, isAlerting }) => sum + WEIGHTS[trouble] + Number(isAlerting),
      0,
    );
    return { key, server, cells, weight: weight + ALERT_WEIGHTS[server.alert?.severity ?? 'none']! };
  });
  return rows.toSorted((a, b) => b.weight - a.weight);
}

/** Selects the calls that gave a cell its colour. */
export function callsOfCell(
  fleet: Fleet,
  { name, environment, slowFromMs }: FleetServer,
  cell: Cell,
): Filter {
  const which =
    cell.trouble === 'slow' ? slowSuccesses(slowFromMs!) : isTroubled(cell) ? { outcome: 'bad' } : {};
  return {
    server: name,
    environment,
    ...timeOfSteps(fleet, cell.at, cell.at + fleet.sparklineStepMs),
    ...which,
  };
}
