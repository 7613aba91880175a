import { useRouter } from 'next/navigation';
import type { ReactNode } from 'react';
import { Bar, BarChart, CartesianGrid, ReferenceLine, Tooltip, XAxis, YAxis } from 'recharts';
import { callsInBar, WITHOUT_WAITS } from '@/lib/model/figure-filters';
import type { Bar as Bin, Figures } from '@/lib/model/figures';
import { formatCount, formatDuration } from '@/lib/model/format';
import { groupBy } from '@/lib/model/collections';
import { callsHref, type Params } from '../links';
import { OUTCOME_STYLES } from '../outcomes';
import { Section } from '../section';
import {
  AXIS,
  CHART_PROPS,
  COUNT_AXIS,
  describeBin,
  GRID,
  indexOf,
  isMouse,
  STACKED_BAR,
  TOOLTIP,
  topLabel,
} from './chart-props';
import { drawnLast } from './drawn-last';
import { Legend, type LegendEntry, TooltipBox } from './legend';

const SERIES = [
  { key: 'timedOut', label: 'Timed out', color: OUTCOME_STYLES.timeout.color },
  { key: 'ok', ...OUTCOME_STYLES.ok },
] as const;

const entriesFor = (bin?: Bin): LegendEntry[] =>
  SERIES.toReversed().map(({ key, label, color }) => ({
    label,
    color,
    value: bin && formatCount(bin[key]),
    filter: { outcome: key === 'ok' ? key : 'timeouts', ...WITHOUT_WAITS },
  }));

// A bar is at least 2 px high, since the tail that matters is a few calls beside thousands.
const minBarHeight =
  (bins: readonly Bin[], key: 'ok' | 'timedOut') =>
  (_: unknown, at: number): number =>
    bins[at]?.[key] ? 2 : 0;

interface Props {
  bins: Bin[];
  figures: Figures | undefined;
  scope: Params | undefined;
}

export const HistogramChart = drawnLast(function HistogramChart({ bins, figures, scope }: Props): ReactNode {
  const router = useRouter();
  const open = (bin: Bin | undefined): void => {
    if (!bin || !scope || !isMouse()) return;
    router.push(callsHref({ ...scope, ...callsInBar(bin) }));
  };
  const marks = groupBy(['p50', 'p99'] as const, (key) => {
    const ms = figures?.[`${key}Ms`];
    return bins.find((bin) => typeof ms === 'number' && ms >= bin.fromMs && ms < bin.toMs)?.fromMs;
  });
  marks.delete(undefined);
  const describePercentile = (key: 'p50' | 'p99'): string =>
    `${key} ${figures?.lowerBound[key] ? '≥ ' : ''}${formatDuration(figures?.[`${key}Ms`] ?? 0)}`;
  const ticks = bins
    .map((bin) => bin.fromMs)
    .filter((ms) => bins.length < 12 || /^[125]e/.test(ms.toExponential()));
  const tip = (bin: Bin | undefined): ReactNode =>
    bin && <TooltipBox title={describeBin(bin)} entries={entriesFor(bin)} />;

  return (
    <Section
      title="Latency histogram"
      aside={bins.length > 0 && <Legend entries={entriesFor()} scope={scope} />}
      empty={bins.length === 0 && 'No call succeeded or timed out in this range.'}
    >
      <BarChart
        {...CHART_PROPS}
        aria-label="Calls by duration"
        data={bins}
        barCategoryGap="8%"
        onClick={(state) => open(bins[indexOf(state)])}
      >
        <CartesianGrid {...GRID} />
        <XAxis {...AXIS} dataKey="fromMs" ticks={ticks} minTickGap={12} tickFormatter={formatDuration} />
        <YAxis {...COUNT_AXIS} />
        {SERIES.map(({ key, color }) => (
          <Bar key={key} dataKey={key} {...STACKED_BAR} fill={color} minPointSize={minBarHeight(bins, key)} />
        ))}
        {Array.from(marks, ([x, keys]) => {
          const label = topLabel(keys.map(describePercentile).join(', '), 'var(--color-soft)');
          return (
            <ReferenceLine key={x} x={x} stroke="var(--color-soft)" strokeDasharray="2 3" label={label} />
          );
        })}
        <Tooltip
          {...TOOLTIP}
          cursor={{ fill: 'var(--color-hover)' }}
          content={({ active, label }) => active && tip(bins.find((bin) => bin.fromMs === label))}
        />
      </BarChart>
    </Section>
  );
});
