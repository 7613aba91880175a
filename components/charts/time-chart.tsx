import type { ReactNode } from 'react';
import {
  CartesianGrid,
  ComposedChart,
  DefaultZIndexes,
  ReferenceArea,
  ReferenceLine,
  Tooltip,
  usePlotArea,
  XAxis,
  ZIndexLayer,
} from 'recharts';
import { describeChange } from '@/lib/advice/words';
import type { AlertView } from '@/lib/alerts/list-alerts';
import { groupBy } from '@/lib/model/collections';
import { describeOverride } from '@/lib/model/override-words';
import { DAY, floorTo, iso, MINUTE } from '@/lib/model/time';
import type { CircuitChange } from '@/lib/store/live/circuit-history';
import { circuitTitle } from '@/lib/store/live/circuit-words';
import type { Point } from '@/lib/views/server/chart-server';
import { formatClock, formatTimestamp } from '../clock';
import { useRuleLabels } from '../layout-context';
import { AXIS, CHART_PROPS, GRID, TOOLTIP, topLabel } from './chart-props';
import { type LegendEntry, TooltipBox } from './legend';
import { formatTick, roundSteps } from './time-ticks';
import { useZoom, type ZoomProps } from './use-zoom';

export interface TimeChartData extends ZoomProps {
  circuitChanges: readonly CircuitChange[];
  alerts: readonly AlertView[];
  syntheticUntil: string | null;
}

const eventLine = (at: string, color: string, label: ReturnType<typeof topLabel>): ReactNode => (
  <ReferenceLine key={at} x={at} stroke={color} strokeOpacity={0.6} strokeDasharray="2 3" label={label} />
);

const MIN_BAND_PX = 3;

type Steps = Record<'from' | 'to' | 'of', number>;

/** Where some steps lie on the plot. The library's own area is left out whenever rounding puts its edge a hair past the plot's. */
function useStepsArea({ from, to, of }: Steps): Record<'x' | 'y' | 'width' | 'height', number> | undefined {
  const plot = usePlotArea();
  if (!plot) return undefined;
  const width = Math.max(MIN_BAND_PX, (plot.width * (to - from)) / of);
  const x = Math.min(plot.x + (plot.width * from) / of, plot.x + plot.width - width);
  return { x, y: plot.y, width, height: plot.height };
}

function Band({ severity, ...steps }: Steps & Pick<AlertView, 'severity'>): ReactNode {
  const area = useStepsArea(steps);
  if (!area) return null;
  return (
    <g data-mark="alert" fill={severity === 'critical' ? 'var(--color-bad)' : 'var(--color-warn)'}>
      <rect {...area} y={area.y - 10} height={area.height + 10} fillOpacity={0.14} />
      {/* The word stands above the marks of circuits and limits, which often fall within an alert. */}
      <text x={area.x + area.width / 2} y={area.y - 12} textAnchor="middle" fontSize={10}>
        alert
      </text>
    </g>
  );
}

/** An override usually lies within an alert's band, so it is a bar along the top, with its label below. */
function OverrideBar(steps: Steps): ReactNode {
  const area = useStepsArea(steps);
  if (!area) return null;
  const { x, y, width } = area;
  const isLeft = steps.from < steps.of / 2;
  return (
    <ZIndexLayer zIndex={DefaultZIndexes.line}>
      <g data-mark="override" fill="var(--color-link)">
        <rect x={x} y={y} width={width} height={4} />
        <text
          x={isLeft ? x : x + width}
          y={y + 14}
          textAnchor={isLeft ? 'start' : 'end'}
          fontSize={10}
          stroke="var(--color-panel)"
          strokeWidth={3}
          paintOrder="stroke"
        >
          override
        </text>
      </g>
    </ZIndexLayer>
  );
}

type Tip = { entries: LegendEntry[]; notes: string[] };

/** The tooltip of a chart of calls. */
export const tipOfCalls =
  (entriesFor: (point: Point) => LegendEntry[]) =>
  (point: Point): Tip =>
    point.calls > 0 ? { entries: entriesFor(point), notes: [] } : { entries: [], notes: ['No calls'] };

interface Props extends TimeChartData {
  title: string;
  tipFor: (point: Point) => Tip;
  className?: string;
  children: ReactNode;
}

/** Draws what the time charts share: the axis, the crosshair, the event marks and the zoom. */
export function TimeChart({
  title,
  tipFor,
  className = CHART_PROPS.className,
  children,
  ...chartData
}: Props): ReactNode {
  const { charts, circuitChanges, alerts, syntheticUntil } = chartData;
  const { points, stepMs } = charts;
  const ruleLabels = useRuleLabels();
  const { selection, handlers } = useZoom(chartData);
  const stepOf = (at: string): string => iso(floorTo(Date.parse(at), stepMs));
  const circuitMarks = groupBy(
    circuitChanges.filter((change) => change.state !== 'half_open'),
    (change) => stepOf(change.at),
  );
  const limitChanges = groupBy(charts.limitChanges, (change) => stepOf(change.at));
  const deploys = groupBy(charts.deploys, (deploy) => stepOf(deploy.at));
  const stepsBetween = (from: string, to: string): { first: string; last: string }[] => {
    const steps = points.map(({ at }) => at).filter((at) => at >= stepOf(from) && at <= to);
    return steps.length > 0 ? [{ first: steps[0]!, last: steps.at(-1)! }] : [];
  };
  const incidents = alerts.flatMap((alert) =>
    stepsBetween(alert.since, alert.endedAt ?? charts.now).map((steps) => ({ alert, ...steps })),
  );
  const overrides = (charts.overrides ?? []).flatMap((override) =>
    stepsBetween(override.createdAt, override.endsAt).map((steps) => ({ override, ...steps })),
  );
  const indexAt = (at: string): number => points.findIndex((point) => point.at === at);
  const lastSynthetic = points.findLast((point) => syntheticUntil && point.at <= syntheticUntil);

  const tip = (point: Point | undefined): ReactNode => {
    if (!point) return null;
    const start = Date.parse(point.at);
    const end = start + stepMs;
    const changes = (circuitMarks.get(point.at) ?? []).map(
      (change) => `${circuitTitle(change)} ${change.state === 'open' ? 'opened' : 'closed'}`,
    );
    const alerting = incidents.flatMap(({ alert, first, last }) =>
      point.at >= first && point.at <= last ? `Alert: ${ruleLabels[alert.rule]?.toLowerCase()}` : [],
    );
    const { entries, notes } = tipFor(point);
    return (
      <TooltipBox
        title={`${formatTimestamp(start, stepMs < MINUTE)} – ${end > Date.parse(charts.now) ? 'now' : stepMs < DAY ? formatClock(end, stepMs < MINUTE) : formatTimestamp(end)}`}
        entries={entries}
        notes={[
          ...notes,
          ...new Set([
            ...(deploys.get(point.at) ?? []).map(({ version }) => `Deploy of ${version}`),
            ...alerting,
            ...overrides.flatMap(({ override, first, last }) =>
              point.at >= first && point.at <= last ? `Override: ${describeOverride(override)}` : [],
            ),
            ...(limitChanges.get(point.at) ?? []).map(describeChange),
            ...changes,
          ]),
        ].slice(0, 5)}
      />
    );
  };

  return (
    <ComposedChart
      {...CHART_PROPS}
      {...handlers}
      className={className}
      aria-label={title}
      data={points}
      syncId="time"
      barCategoryGap="12%"
    >
      <CartesianGrid {...GRID} />
      <XAxis
        {...AXIS}
        dataKey="at"
        scale="band"
        ticks={roundSteps(
          points.map(({ at }) => at),
          Date.parse,
          { stepMs, most: 7 },
        )}
        interval="equidistantPreserveStart"
        minTickGap={16}
        tickFormatter={(at: string) => formatTick(Date.parse(at), stepMs)}
      />
      {lastSynthetic && (
        <ReferenceArea
          x2={lastSynthetic.at}
          fill="var(--color-soft)"
          fillOpacity={0.07}
          label={topLabel('synthetic', 'var(--color-soft)')}
        />
      )}
      {incidents.map(({ alert, first, last }) => (
        <Band
          key={alert.id}
          from={indexAt(first)}
          to={indexAt(last) + 1}
          of={points.length}
          severity={alert.severity}
        />
      ))}
      {children}
      {overrides.map(({ override, first, last }) => (
        <OverrideBar key={override.id} from={indexAt(first)} to={indexAt(last) + 1} of={points.length} />
      ))}
      {Array.from(circuitMarks, ([at, changes]) => {
        const opened = changes.some((change) => change.state === 'open');
        const color = opened ? 'var(--color-rejected)' : 'var(--color-good)';
        return eventLine(at, color, topLabel(opened ? '◆' : '◇', color, 2));
      })}
      {Array.from(limitChanges.keys(), (at) =>
        eventLine(at, 'var(--color-link)', topLabel('↕', 'var(--color-link)', 2, 11)),
      )}
      {Array.from(deploys, ([at, all]) => (
        <ReferenceLine
          key={at}
          x={at}
          stroke="var(--color-ink)"
          strokeOpacity={0.6}
          label={{
            value: all.at(-1)!.version.slice(0, 12),
            position: at > points[points.length >> 1]!.at ? 'insideTopRight' : 'insideTopLeft',
            fontSize: 10,
            fill: 'var(--color-ink)',
          }}
        />
      ))}
      {selection && (
        <ReferenceArea x1={selection[0]} x2={selection[1]} fill="var(--color-link)" fillOpacity={0.2} />
      )}
      <Tooltip
        {...TOOLTIP}
        cursor={{ stroke: 'var(--color-soft)' }}
        content={({ active, label }) => active && tip(points.find(({ at }) => at === label))}
      />
    </ComposedChart>
  );
}
