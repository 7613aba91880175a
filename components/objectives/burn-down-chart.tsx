import type { ReactNode } from 'react';
import {
  Area,
  CartesianGrid,
  ComposedChart,
  ReferenceArea,
  ReferenceLine,
  Tooltip,
  XAxis,
  YAxis,
} from 'recharts';
import { formatCount } from '@/lib/model/format';
import { formatBudget } from '@/lib/model/objective';
import { DAY } from '@/lib/model/time';
import type { ObjectiveDetail } from '@/lib/views/objectives/describe-objective';
import { AXIS, CHART_PROPS, GRID, TOOLTIP, Y_AXIS } from '../charts/chart-props';
import { TooltipBox } from '../charts/legend';
import { formatClock, formatDay, formatTimestamp } from '../clock';
import { useRuleLabels } from '../layout-context';

/** Round steps down from a whole budget, far enough to hold `least`. */
function ticksDownTo(least: number): number[] {
  const step =
    [0.25, 0.5, 1, 2, 5].find((one) => (1 - least) / one <= 5) ??
    10 ** Math.ceil(Math.log10((1 - least) / 4));
  const ticks = Array.from(
    { length: Math.ceil(-least / step) + 1 + Math.floor(1 / step) },
    (_, at) => (Math.floor(1 / step) - at) * step,
  );
  return ticks.toReversed();
}

export function BurnDownChart({ points, stepMs, incidents, now }: ObjectiveDetail): ReactNode {
  const ruleLabels = useRuleLabels();
  const [from, to] = [Date.parse(points[0]!.at), Date.parse(now)];
  // Each step is drawn at its end, after a start at the whole budget.
  const data = [
    { at: from, budgetLeft: 1, calls: 0, bad: 0 },
    ...points.map((point) => ({ ...point, at: Math.min(to, Date.parse(point.at) + stepMs) })),
  ];
  const bands = incidents.map(({ id, rule, since, endedAt }) => {
    const x2 = Math.max(from + stepMs / 2, Date.parse(endedAt ?? now));
    // A short incident still shows, as a sliver.
    return {
      id,
      rule,
      x1: Math.max(from, Math.min(Date.parse(since), x2 - (to - from) / 200)),
      x2: Math.min(to, x2),
    };
  });
  const ticks = ticksDownTo(Math.min(0, ...points.map(({ budgetLeft }) => budgetLeft)));
  const tip = (at: number): ReactNode => {
    const index = data.findIndex((point) => point.at === at);
    if (index < 1) return null;
    const { budgetLeft, bad, calls } = data[index]!;
    const start = data[index - 1]!.at;
    return (
      <TooltipBox
        title={`${formatTimestamp(start)} – ${at === to ? 'now' : formatTimestamp(at)}`}
        entries={[{ label: 'Budget left', color: 'var(--color-p95)', value: formatBudget(budgetLeft) }]}
        notes={[
          calls > 0 ? `${formatCount(bad)} of ${formatCount(calls)} calls were bad` : 'No calls',
          ...new Set(
            bands.flatMap(({ rule, x1, x2 }) =>
              x1 < at && x2 > start ? `Alert: ${ruleLabels[rule]?.toLowerCase()}` : [],
            ),
          ),
        ]}
      />
    );
  };
  return (
    <ComposedChart {...CHART_PROPS} aria-label="Budget left over time" data={data}>
      <CartesianGrid {...GRID} />
      <XAxis
        {...AXIS}
        dataKey="at"
        type="number"
        domain={[from, to]}
        ticks={data
          .slice(0, -1)
          .filter((_, at) => at % Math.ceil(data.length / 6) === 0)
          .map(({ at }) => at)}
        minTickGap={16}
        tickFormatter={(at: number) =>
          to - from > 6 * DAY
            ? formatDay(at)
            : to - from > DAY
              ? `${formatDay(at)} ${formatClock(at)}`
              : formatClock(at)
        }
      />
      <YAxis {...Y_AXIS} domain={[ticks[0]!, 1]} ticks={ticks} tickFormatter={formatBudget} />
      {bands.map(({ id, x1, x2 }) => (
        <ReferenceArea key={id} x1={x1} x2={x2} fill="var(--color-bad)" fillOpacity={0.16} />
      ))}
      <ReferenceLine y={0} stroke="var(--color-bad)" strokeDasharray="3 3" />
      <Area
        dataKey="budgetLeft"
        baseValue={0}
        stroke="var(--color-p95)"
        strokeWidth={1.5}
        fill="var(--color-p95)"
        fillOpacity={0.1}
        activeDot={{ r: 3, strokeWidth: 0 }}
        isAnimationActive={false}
      />
      <Tooltip
        {...TOOLTIP}
        cursor={{ stroke: 'var(--color-soft)' }}
        content={({ active, label }) => active && tip(Number(label))}
      />
    </ComposedChart>
  );
}
