import type { ReactNode } from 'react';
import { type DotItemDotProps, Line, YAxis } from 'recharts';
import { formatDuration } from '@/lib/model/format';
import type { Point } from '@/lib/views/server/chart-server';
import { FIGURES } from '../figures';
import { Section } from '../section';
import { logTicks, Y_AXIS } from './chart-props';
import { drawnLast } from './drawn-last';
import { Legend, type LegendEntry } from './legend';
import { TimeChart, type TimeChartData, tipOfCalls } from './time-chart';

const PERCENTILES = ['p50', 'p95', 'p99'] as const;
type Percentile = (typeof PERCENTILES)[number];
const colorOf = (key: Percentile): string => `var(--color-${key})`;

/** Picks round ticks for a log axis that spans all of `values`. */
function ticksAround(values: readonly number[]): number[] {
  const least = Math.min(...values);
  const most = Math.max(...values);
  const ladder = logTicks(most / least < 12 ? [1, 2, 5] : most / least < 400 ? [1, 3] : [1]);
  return ladder.slice(
    ladder.findLastIndex((tick) => tick < least),
    ladder.findIndex((tick) => tick >= most) + 1,
  );
}

/** Where timeouts are only not visible, every point is a lower bound, and the legend says so once. */
const isCutShort = (point: Point | undefined, key: Percentile): boolean =>
  !!point?.lowerBound[key] && point.timeouts > 0;

/** A triangle marks a lower bound. A point between two gaps needs a dot, since it has no line. */
function renderDot(points: readonly Point[], key: Percentile, { cx, cy, index }: DotItemDotProps): ReactNode {
  const has = (at: number): boolean => typeof points[at]?.[`${key}Ms`] === 'number';
  if (!has(index) || cx === undefined || cy === undefined) return null;
  if (isCutShort(points[index], key))
    return <path d={`M${cx} ${cy - 5}l4 7h-8z`} fill="var(--color-timeout)" />;
  return has(index - 1) || has(index + 1) ? null : <circle cx={cx} cy={cy} r={2.5} fill={colorOf(key)} />;
}

const entriesFor = (point?: Point): LegendEntry[] =>
  PERCENTILES.toReversed().map((key) => ({
    label: key,
    color: colorOf(key),
    value: point && FIGURES[key].show(point),
  }));

export const LatencyChart = drawnLast(function LatencyChart(chartData: TimeChartData): ReactNode {
  const { points } = chartData.charts;
  const values = points.flatMap((point) => [point.p50Ms ?? [], point.p99Ms ?? []].flat());
  const ticks = ticksAround(values);
  const legend = (
    <div className="flex flex-wrap gap-x-3">
      <Legend entries={entriesFor()} />
      {points.some((point) => isCutShort(point, 'p99')) && (
        <span>
          <span className="text-timeout">▲</span> at least: cut short by timeouts
        </span>
      )}
      {points.some((point) => point.blindCalls > 0) && <span>at least: timeouts are not visible</span>}
    </div>
  );
  return (
    <Section
      title="Latency"
      aside={values.length > 0 && legend}
      empty={values.length === 0 && 'No call succeeded or timed out in this range.'}
    >
      <TimeChart {...chartData} title="Latency percentiles over time" tipFor={tipOfCalls(entriesFor)}>
        <YAxis
          {...Y_AXIS}
          scale="log"
          domain={[ticks[0]!, ticks.at(-1)!]}
          ticks={ticks}
          tickFormatter={formatDuration}
        />
        {PERCENTILES.map((key) => (
          <Line
            key={key}
            dataKey={`${key}Ms`}
            stroke={colorOf(key)}
            strokeWidth={1.5}
            dot={(dot: DotItemDotProps) => renderDot(points, key, dot)}
            activeDot={{ r: 3, strokeWidth: 0 }}
            isAnimationActive={false}
          />
        ))}
      </TimeChart>
    </Section>
  );
});
