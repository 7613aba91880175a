import type { ReactNode } from 'react';
import { Line, usePlotArea, YAxis } from 'recharts';
import { formatCount, formatDuration } from '@/lib/model/format';
import type { Charts, Point } from '@/lib/views/server/chart-server';
import { Section } from '../section';
import { describeBin, Y_AXIS } from './chart-props';
import { drawnLast } from './drawn-last';
import type { LegendEntry } from './legend';
import { TimeChart, type TimeChartData, tipOfCalls } from './time-chart';

const SHADES = 8;
const BARS_IN_TIP = 4;

/** One path for each shade, since thousands of elements would make the crosshair stutter. */
function Cells({ histogram, heatmap = [] }: Charts): ReactNode {
  const plot = usePlotArea();
  if (!plot) return null;
  const [width, height] = [plot.width / heatmap.length, plot.height / histogram.length];
  // The scale is logarithmic, since the band that matters is a few calls beside thousands.
  const most = Math.log1p(Math.max(...heatmap.map((counts) => Math.max(...counts))));
  const paths = new Map<string, string>();
  heatmap.forEach((counts, step) =>
    counts.forEach((count, bar) => {
      if (count === 0) return;
      const { ok, timedOut } = histogram[bar]!;
      const key = `${timedOut > ok ? 'timeout' : 'p95'} ${Math.ceil((SHADES * Math.log1p(count)) / most)}`;
      // Neighbours share their edges exactly, or a seam would look like a gap in the calls.
      const [left, right] = [step, step + 1].map((at) => Math.round(plot.x + at * width));
      const [bottom, top] = [bar, bar + 1].map((at) => Math.round(plot.y + plot.height - at * height));
      paths.set(key, `${paths.get(key) ?? ''}M${left} ${top}H${right}V${bottom}H${left}z`);
    }),
  );
  return Array.from(paths, ([key, d]) => {
    const [color, shade] = key.split(' ');
    return (
      <path
        key={key}
        d={d}
        fill={`var(--color-${color})`}
        fillOpacity={0.12 + (0.88 * Number(shade)) / SHADES}
        shapeRendering="crispEdges"
      />
    );
  });
}

const LEGEND = (
  <>
    Stronger is more calls. <span className="text-timeout">■</span> Mostly timeouts
  </>
);

/** A second hump, or a limit, shows here as a band. */
export const LatencyHeatmap = drawnLast(function LatencyHeatmap(chartData: TimeChartData): ReactNode {
  const { charts } = chartData;
  const { histogram, heatmap, points } = charts;
  const isRound = (ms: number): boolean =>
    (histogram.length < 25 ? /^[125]e/ : /^1e/).test(ms.toExponential());
  const ticks = histogram.flatMap(({ fromMs }, at) => (histogram.length < 8 || isRound(fromMs) ? at : []));
  const entriesFor = (point: Point): LegendEntry[] =>
    histogram
      .map((bar, at) => ({ bar, count: heatmap?.[points.indexOf(point)]?.[at] ?? 0 }))
      .filter(({ count }) => count > 0)
      .toSorted((a, b) => b.count - a.count)
      .slice(0, BARS_IN_TIP)
      .map(({ bar, count }) => ({ label: describeBin(bar), value: formatCount(count) }));
  return (
    <Section
      title="Latency heatmap"
      aside={histogram.length > 0 && LEGEND}
      empty={histogram.length === 0 && 'No call succeeded or timed out in this range.'}
    >
      <TimeChart {...chartData} title="Calls by duration over time" tipFor={tipOfCalls(entriesFor)}>
        <YAxis
          {...Y_AXIS}
          domain={[0, histogram.length]}
          ticks={ticks}
          tickFormatter={(at: number) => formatDuration(histogram[at]?.fromMs ?? 0)}
        />
        <Cells {...charts} />
        {/* The axis and the crosshair are drawn only for a chart that has a series. */}
        <Line dataKey={() => 0} stroke="none" dot={false} activeDot={false} isAnimationActive={false} />
      </TimeChart>
    </Section>
  );
});
