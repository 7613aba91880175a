import type { ReactNode } from 'react';
import { Bar, type DotItemDotProps, Line, YAxis } from 'recharts';
import { formatCount, formatDuration } from '@/lib/model/format';
import type { ProbeReport } from '@/lib/views/server/describe-probe';
import { STACKED_BAR, Y_AXIS } from '../charts/chart-props';
import type { LegendEntry } from '../charts/legend';
import { TimeChart, type TimeChartData } from '../charts/time-chart';

export const PROBE_COLORS = {
  passed: 'var(--color-good)',
  failed: 'var(--color-timeout)',
  latency: 'var(--color-p95)',
};

// The strip takes one part in this many of the height, under the latency.
const PARTS = 4;
// One failure among thousands must still show.
const LEAST_FAILED_SHARE = 0.3;

type At = { at: string };
type ProbePoint = ProbeReport['points'][number];

function entriesOf({ passed, failed, meanMs, maxMs }: ProbePoint): LegendEntry[] {
  return [
    { label: 'Passed', color: PROBE_COLORS.passed, value: passed > 0 && formatCount(passed) },
    { label: 'Failed', color: PROBE_COLORS.failed, value: failed > 0 && formatCount(failed) },
    { label: 'Mean', color: PROBE_COLORS.latency, value: meanMs !== null && formatDuration(meanMs) },
    { label: 'Slowest', value: maxMs !== null && formatDuration(maxMs) },
  ].filter(({ value }) => value);
}

/** The least of 1, 2 or 5 times a power of ten that is at least `ms`. */
function roundUp(ms: number): number {
  const power = 10 ** Math.floor(Math.log10(ms));
  return power * ([1, 2, 5].find((multiple) => multiple * power >= ms) ?? 10);
}

/** A strip of uptime with the latency above it, on the time axis of the server's other charts. */
export function ProbeChart({ report, ...chartData }: TimeChartData & { report: ProbeReport }): ReactNode {
  const byTime = new Map(
    report.points.filter(({ uptime }) => uptime !== null).map((point) => [point.at, point]),
  );
  const failedShare = ({ at }: At): number | undefined => {
    const uptime = byTime.get(at)?.uptime ?? undefined;
    return uptime === undefined ? undefined : uptime === 1 ? 0 : Math.max(LEAST_FAILED_SHARE, 1 - uptime);
  };
  const meanOf = (point?: At): number | null => (point && byTime.get(point.at)?.meanMs) ?? null;
  const top = roundUp(Math.max(1, ...report.points.map(({ meanMs }) => meanMs ?? 0)));
  const { points } = chartData.charts;
  // A point between two gaps has no line.
  const dot = ({ cx, cy, index }: DotItemDotProps): ReactNode =>
    meanOf(points[index]) !== null &&
    (meanOf(points[index - 1]) ?? meanOf(points[index + 1])) === null && (
      <circle cx={cx} cy={cy} r={2.5} fill={PROBE_COLORS.latency} />
    );
  return (
    <TimeChart
      {...chartData}
      scope={undefined}
      syntheticUntil={null}
      title="Probes' uptime and latency over time"
      className="h-32 w-full select-none"
      tipFor={({ at }) => {
        const point = byTime.get(at);
        if (!point) return { entries: [], notes: ['No probe ran'] };
        return { entries: entriesOf(point), notes: point.reason ? [`Failed: ${point.reason}`] : [] };
      }}
    >
      <YAxis {...Y_AXIS} domain={[-top / 2, top]} ticks={[0, top]} tickFormatter={formatDuration} />
      <YAxis yAxisId="uptime" hide domain={[0, PARTS]} />
      <Bar {...STACKED_BAR} yAxisId="uptime" dataKey={failedShare} fill={PROBE_COLORS.failed} />
      <Bar
        {...STACKED_BAR}
        yAxisId="uptime"
        dataKey={(point: At) => 1 - (failedShare(point) ?? 1)}
        fill={PROBE_COLORS.passed}
        fillOpacity={0.45}
      />
      <Line
        dataKey={meanOf}
        stroke={PROBE_COLORS.latency}
        strokeWidth={1.5}
        dot={dot}
        activeDot={{ r: 3, strokeWidth: 0 }}
        isAnimationActive={false}
      />
    </TimeChart>
  );
}
