import type { ReactNode } from 'react';
import { Bar, YAxis } from 'recharts';
import { formatCount, formatRate } from '@/lib/model/format';
import type { Point } from '@/lib/views/server/chart-server';
import { OUTCOME_STYLES, STACKED_OUTCOMES } from '../outcomes';
import { Nothing, Section } from '../section';
import { COUNT_AXIS, type Entry, Legend } from './parts';
import { TimeChart, type Timeline } from './time-chart';

function entriesOf(points: readonly Point[]): Entry[] {
  return STACKED_OUTCOMES.toReversed().flatMap((outcome) => {
    const count = points.reduce((sum, point) => sum + point.outcomes[outcome], 0);
    return count > 0 ? { ...OUTCOME_STYLES[outcome], value: formatCount(count), filter: { outcome } } : [];
  });
}

const entriesFor = (point: Point): Entry[] => [
  ...entriesOf([point]),
  ...(point.timeoutRate ? [{ label: 'Timeout rate', value: formatRate(point.timeoutRate) }] : []),
];

export function OutcomesChart(timeline: Timeline): ReactNode {
  const { points } = timeline.charts;
  const entries = entriesOf(points);
  return (
    <Section title="Outcomes" aside={<Legend entries={entries} scope={timeline.scope} />}>
      {entries.length === 0 ? (
        <Nothing>No calls in this range. Try a longer one.</Nothing>
      ) : (
        <TimeChart {...timeline} title="Calls by outcome over time" entriesFor={entriesFor}>
          <YAxis {...COUNT_AXIS} />
          {STACKED_OUTCOMES.map((outcome) => (
            <Bar
              key={outcome}
              dataKey={`outcomes.${outcome}`}
              stackId="calls"
              fill={OUTCOME_STYLES[outcome].color}
              isAnimationActive={false}
            />
          ))}
        </TimeChart>
      )}
    </Section>
  );
}
