import { useRouter } from 'next/navigation';
import type { ReactNode } from 'react';
import { Bar, BarChart, CartesianGrid, ReferenceLine, Tooltip, XAxis, YAxis } from 'recharts';
import type { Bar as Bin, Figures } from '@/lib/model/figures';
import { formatCount, formatDuration } from '@/lib/model/format';
import { groupBy } from '@/lib/model/group-by';
import { TIMED } from '../figures';
import { callsHref, type Params } from '../links';
import { OUTCOME_STYLES } from '../outcomes';
import { Nothing, Section } from '../section';
import { AXIS, COUNT_AXIS, type Entry, FRAME, GRID, indexOf, isMouse, Legend, Tip, TOOLTIP } from './parts';

const SERIES = [
  { key: 'timedOut', label: 'Timed out', color: OUTCOME_STYLES.timeout.color },
  { key: 'ok', ...OUTCOME_STYLES.ok },
] as const;

const entriesFor = (bin?: Bin): Entry[] =>
  SERIES.toReversed().map(({ key, label, color }) => ({
    label,
    color,
    value: bin && formatCount(bin[key]),
    filter: { outcome: key === 'ok' ? key : 'timeouts' },
  }));

// The tail is what matters here, and it is a few calls beside thousands.
const leastHeight =
  (bins: readonly Bin[], key: 'ok' | 'timedOut') =>
  (_: unknown, at: number): number =>
    bins[at]?.[key] ? 2 : 0;

interface Props {
  bins: Bin[];
  figures: Figures | undefined;
  scope: Params | undefined;
}

export function HistogramChart({ bins, figures, scope }: Props): ReactNode {
  const router = useRouter();
  const open = (bin: Bin | undefined): void => {
    if (bin && scope && isMouse())
      router.push(
        callsHref({ ...scope, outcome: TIMED, minMs: String(bin.fromMs), maxMs: String(bin.toMs) }),
      );
  };
  const binAt = (ms: number | null | undefined): number | undefined =>
    bins.find((bin) => typeof ms === 'number' && ms >= bin.fromMs && ms < bin.toMs)?.fromMs;
  const marks = groupBy(['p50', 'p99'] as const, (key) => binAt(figures?.[`${key}Ms`]));
  const ticks = bins
    .map((bin) => bin.fromMs)
    .filter((ms) => bins.length < 12 || /^[125]e/.test(ms.toExponential()));
  const tip = (bin: Bin | undefined): ReactNode =>
    bin && (
      <Tip
        title={`${formatDuration(bin.fromMs)} to under ${formatDuration(bin.toMs)}`}
        entries={entriesFor(bin)}
      />
    );

  return (
    <Section
      title="Latency histogram"
      aside={bins.length > 0 && <Legend entries={entriesFor()} scope={scope} />}
    >
      {bins.length === 0 ? (
        <Nothing>No call succeeded or timed out in this range.</Nothing>
      ) : (
        <BarChart
          {...FRAME}
          aria-label="Calls by duration"
          data={bins}
          barCategoryGap="8%"
          onClick={(state) => open(bins[indexOf(state)])}
        >
          <CartesianGrid {...GRID} />
          <XAxis {...AXIS} dataKey="fromMs" ticks={ticks} minTickGap={12} tickFormatter={formatDuration} />
          <YAxis {...COUNT_AXIS} />
          {SERIES.map(({ key, color }) => (
            <Bar
              key={key}
              dataKey={key}
              stackId="calls"
              fill={color}
              minPointSize={leastHeight(bins, key)}
              isAnimationActive={false}
            />
          ))}
          {Array.from(marks, ([x, keys]) => {
            const label = {
              value: keys
                .map(
                  (key) =>
                    `${key} ${figures?.lowerBound[key] ? '≥ ' : ''}${formatDuration(figures?.[`${key}Ms`] ?? 0)}`,
                )
                .join(', '),
              position: 'top',
              fontSize: 10,
              fill: 'var(--color-soft)',
              offset: 4,
            } as const;
            return (
              x !== undefined && (
                <ReferenceLine key={x} x={x} stroke="var(--color-soft)" strokeDasharray="2 3" label={label} />
              )
            );
          })}
          <Tooltip
            {...TOOLTIP}
            cursor={{ fill: 'var(--color-hover)' }}
            content={({ active, label }) => active && tip(bins.find((bin) => bin.fromMs === label))}
          />
        </BarChart>
      )}
    </Section>
  );
}
