import type { ReactNode } from 'react';
import { CartesianGrid, ComposedChart, ReferenceArea, ReferenceLine, Tooltip, XAxis } from 'recharts';
import { describeChange } from '@/lib/advice/words';
import type { AlertView } from '@/lib/alerts/list-alerts';
import { groupBy } from '@/lib/model/group-by';
import { DAY, floorTo, iso, MINUTE } from '@/lib/model/time';
import type { CircuitChange } from '@/lib/store/live/circuit-history';
import { circuitTitle } from '@/lib/store/live/circuit-words';
import type { Charts, Point } from '@/lib/views/server/chart-server';
import { useRuleLabels } from '../alerts/rule-labels';
import { formatClock, formatDay, formatMoment } from '../clock';
import { AXIS, type Entry, FRAME, GRID, Tip, TOOLTIP } from './parts';
import { useZoom, type Zoomable } from './use-zoom';

export interface Timeline extends Zoomable {
  circuitChanges: readonly CircuitChange[];
  alerts: readonly AlertView[];
  syntheticUntil: string | null;
}

const TICK_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440];

/** Round times on the reader's clock, where the steps allow it. */
function ticksFor({ points, stepMs }: Charts): string[] {
  const least = (points.length * stepMs) / 7;
  const every = TICK_MINUTES.map((minutes) => minutes * MINUTE).find(
    (ms) => ms >= least && ms % stepMs === 0,
  );
  const isRound = (at: string): boolean =>
    (Date.parse(at) - new Date(at).getTimezoneOffset() * MINUTE) % (every ?? DAY) < stepMs;
  return points.map((point) => point.at).filter(isRound);
}

function formatTick(at: string, stepMs: number): string {
  const time = Date.parse(at);
  const startsDay = formatDay(time) !== formatDay(time - stepMs);
  return startsDay ? formatDay(time) : formatClock(time);
}

interface Props extends Timeline {
  title: string;
  entriesFor: (point: Point) => Entry[];
  children: ReactNode;
}

/** What the time charts share: the axis, the crosshair, the marks and zooming by dragging. */
export function TimeChart({
  charts,
  circuitChanges,
  alerts,
  syntheticUntil,
  scope,
  zoomHref,
  title,
  entriesFor,
  children,
}: Props): ReactNode {
  const { points, stepMs } = charts;
  const ruleLabels = useRuleLabels();
  const { selection, handlers } = useZoom({ charts, scope, zoomHref });
  const stepOf = (at: string): string => iso(floorTo(Date.parse(at), stepMs));
  const marks = groupBy(
    circuitChanges.filter((change) => change.state !== 'half_open'),
    (change) => stepOf(change.at),
  );
  const tunings = groupBy(charts.limitChanges, (change) => stepOf(change.at));
  const deploys = groupBy(charts.deploys, (deploy) => stepOf(deploy.at));
  const incidents = alerts.flatMap((alert) => {
    const steps = points
      .map(({ at }) => at)
      .filter((at) => at >= stepOf(alert.since) && at <= (alert.endedAt ?? charts.now));
    return steps.length > 0 ? { alert, first: steps[0]!, last: steps.at(-1)! } : [];
  });
  const lastSynthetic = points.findLast((point) => syntheticUntil && point.at <= syntheticUntil);

  const tip = (point: Point | undefined): ReactNode => {
    if (!point) return null;
    const start = Date.parse(point.at);
    const end = start + stepMs;
    const changes = (marks.get(point.at) ?? []).map(
      (change) => `${circuitTitle(change)} ${change.state === 'open' ? 'opened' : 'closed'}`,
    );
    const alerting = incidents.flatMap(({ alert, first, last }) =>
      point.at >= first && point.at <= last ? `Alert: ${ruleLabels[alert.rule]?.toLowerCase()}` : [],
    );
    return (
      <Tip
        title={`${formatMoment(start)} – ${end > Date.parse(charts.now) ? 'now' : stepMs < DAY ? formatClock(end) : formatMoment(end)}`}
        entries={point.calls > 0 ? entriesFor(point) : []}
        notes={[
          ...(point.calls > 0 ? [] : ['No calls']),
          ...new Set([
            ...(deploys.get(point.at) ?? []).map(({ version }) => `Deploy of ${version}`),
            ...alerting,
            ...(tunings.get(point.at) ?? []).map(describeChange),
            ...changes,
          ]),
        ].slice(0, 5)}
      />
    );
  };

  return (
    <ComposedChart
      {...FRAME}
      {...handlers}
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
        ticks={ticksFor(charts)}
        minTickGap={16}
        tickFormatter={(at: string) => formatTick(at, stepMs)}
      />
      {lastSynthetic && (
        <ReferenceArea
          x2={lastSynthetic.at}
          fill="var(--color-soft)"
          fillOpacity={0.07}
          label={{ value: 'synthetic', position: 'top', fontSize: 10, fill: 'var(--color-soft)', offset: 4 }}
        />
      )}
      {incidents.map(({ alert, first, last }) => {
        const color = alert.severity === 'critical' ? 'var(--color-bad)' : 'var(--color-warn)';
        const label = { value: 'alert', position: 'top', fontSize: 10, fill: color, offset: 4 } as const;
        return (
          <ReferenceArea key={alert.id} x1={first} x2={last} fill={color} fillOpacity={0.14} label={label} />
        );
      })}
      {children}
      {Array.from(marks, ([at, changes]) => {
        const opened = changes.some((change) => change.state === 'open');
        const color = opened ? 'var(--color-rejected)' : 'var(--color-good)';
        const label = {
          value: opened ? '◆' : '◇',
          position: 'top',
          fontSize: 10,
          fill: color,
          offset: 2,
        } as const;
        return (
          <ReferenceLine
            key={at}
            x={at}
            stroke={color}
            strokeOpacity={0.6}
            strokeDasharray="2 3"
            label={label}
          />
        );
      })}
      {Array.from(tunings.keys(), (at) => (
        <ReferenceLine
          key={at}
          x={at}
          stroke="var(--color-link)"
          strokeOpacity={0.6}
          strokeDasharray="2 3"
          label={{ value: '↕', position: 'top', fontSize: 11, fill: 'var(--color-link)', offset: 2 }}
        />
      ))}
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
