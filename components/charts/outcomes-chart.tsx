import type { ReactNode } from 'react';
import { Bar, YAxis } from 'recharts';
import { formatCount, formatRate } from '@/lib/model/format';
import type { Point } from '@/lib/views/server/chart-server';
import { OUTCOME_STYLES, STACKED_OUTCOMES } from '../outcomes';
import { Section } from '../section';
import { COUNT_AXIS, STACKED_BAR } from './chart-props';
import { drawnLast } from './drawn-last';
import { Legend, type LegendEntry } from './legend';
import { TimeChart, type TimeChartData, tipOfCalls } from './time-chart';

function entriesOf(points: readonly Point[]): LegendEntry[] {
  return STACKED_OUTCOMES.toReversed().flatMap((outcome) => {
    const count = points.reduce((sum, point) => sum + point.outcomes[outcome], 0);
    return count > 0 ? { ...OUTCOME_STYLES[outcome], value: formatCount(count), filter: { outcome } } : [];
  });
}

const entriesFor = (point: Point): LegendEntry[] => [
  ...entriesOf([point]),
  ...(point.timeoutRate ? [{ label: 'Timeout rate', value: formatRate(point.timeoutRate) }] : []),
];

export const OutcomesChart = drawnLast(function OutcomesChart(chartData: TimeChartData): ReactNode {
  const { points } = chartData.charts;
  const entries = entriesOf(points);
  return (
    <Section
      title="Outcomes"
      aside={<Legend entries={entries} scope={chartData.scope} />}
      empty={entries.length === 0 && 'No calls in this range. Try a longer one.'}
    >
      <TimeChart {...chartData} title="Calls by outcome over time" tipFor={tipOfCalls(entriesFor)}>
        <YAxis {...COUNT_AXIS} />
        {STACKED_OUTCOMES.map((outcome) => (
          <Bar
            key={outcome}
            dataKey={`outcomes.${outcome}`}
            {...STACKED_BAR}
            fill={OUTCOME_STYLES[outcome].color}
          />
        ))}
      </TimeChart>
    </Section>
  );
});
