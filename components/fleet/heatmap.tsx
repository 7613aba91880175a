import { dequal } from 'dequal';
import { useRouter } from 'next/navigation';
import { memo, type MouseEvent, type ReactNode, useMemo, useState } from 'react';
import { groupBy } from '@/lib/model/collections';
import { formatCount, plural } from '@/lib/model/format';
import { iso } from '@/lib/model/time';
import { describeStep, type Trouble } from '@/lib/model/trouble';
import type { Marks } from '@/lib/views/fleet/list-marks';
import type { Fleet, FleetServer } from '@/lib/views/fleet/list-servers';
import { isMouse } from '../charts/chart-props';
import { formatTick, roundSteps } from '../charts/time-ticks';
import { formatClock, Timestamp, useInBrowser } from '../clock';
import { callsHref, Link, type Params, ServerLink } from '../links';
import { Swatch } from '../outcomes';
import { Section } from '../section';
import { useStableOrder } from '../use-stable-order';
import { callsOfCell, type Cell, type HeatRow, heatRowsOf, isTroubled } from '@/lib/views/fleet/heat-rows';

/** Up to `all` servers each get a named row. Of more, the worst do, and the rest share a band. */
const NAMED = { all: 16, worst: 8 };
const BAND = { rowPx: 3, mostPx: 96 };
const TICKS = 7;

const STYLES: Record<Trouble, { label: string; color: string }> = {
  idle: { label: 'No calls', color: 'transparent' },
  fine: { label: 'Fine', color: 'color-mix(in srgb, var(--color-ok) 45%, transparent)' },
  slow: { label: 'Slow', color: 'var(--color-p95)' },
  some: { label: '2% bad', color: 'color-mix(in srgb, var(--color-error) 50%, transparent)' },
  many: { label: '10% bad', color: 'color-mix(in srgb, var(--color-error) 45%, var(--color-timeout))' },
  most: { label: '50% bad', color: 'light-dark(#8f130c, #ff3d55)' },
};

const GRID = 'grid grid-cols-[min(28%,12rem)_1fr] items-center gap-x-2';

const inWords = (cell: Cell): string =>
  [
    describeStep(cell),
    cell.deploy && `deploy of ${cell.deploy}`,
    cell.isAlerting && 'alert',
    cell.isOverridden && 'override',
  ]
    .filter(Boolean)
    .join(' · ');

type Spot = { key: string; at: number };

interface RowsProps {
  fleet: Fleet;
  point: (spot: Spot) => void;
}

function NamedCells({ row: { key, server, cells }, fleet, point }: RowsProps & { row: HeatRow }): ReactNode {
  const inBrowser = useInBrowser();
  return (
    <div className="flex h-4 gap-px">
      {cells.map((cell) => {
        const spot = (): void => point({ key, at: cell.at });
        const look = {
          style: { background: STYLES[cell.trouble].color },
          className: `min-w-0 flex-1 rounded-xs text-center text-[9px] leading-4 ${cell.isAlerting ? 'border-b-2 border-b-ink' : ''} ${cell.isOverridden ? 'border-t-2 border-t-link' : ''}`,
          onPointerEnter: spot,
          children: cell.deploy && '▲',
        };
        if (cell.calls === 0) return <span key={cell.at} aria-hidden {...look} />;
        return (
          <Link
            key={cell.at}
            href={callsHref(callsOfCell(fleet, server, cell))}
            aria-label={`${server.name}${inBrowser ? ` at ${formatClock(cell.at)}` : ''}: ${inWords(cell)}`}
            // The keyboard stops only at trouble, and a finger reads a cell before it follows it.
            tabIndex={isTroubled(cell) ? undefined : -1}
            onFocus={spot}
            onClick={(event) => isMouse() || event.detail === 0 || event.preventDefault()}
            {...look}
          />
        );
      })}
    </div>
  );
}

/** A thousand rows are too thin to tell apart, but trouble that many share shows as a stripe. */
function Band({ rows, fleet, point }: RowsProps & { rows: readonly HeatRow[] }): ReactNode {
  const router = useRouter();
  const steps = rows[0]!.cells.length;
  const paths = useMemo(() => {
    const runs = rows.flatMap(({ cells }, y) => {
      const starts = cells.flatMap(({ trouble }, x) => (trouble === cells[x - 1]?.trouble ? [] : x));
      return starts.map((x, at) => ({
        trouble: cells[x]!.trouble,
        d: `M${x} ${y + 0.5}H${starts[at + 1] ?? steps}`,
      }));
    });
    const marks = rows.flatMap(({ cells }, y) =>
      cells.flatMap(({ deploy, isAlerting }, x) => [
        ...(deploy ? [`M${x + 0.45} ${y + 0.5}h.1`] : []),
        ...(isAlerting ? [`M${x} ${y + 0.5}h.06m.88 0h.06`] : []),
      ]),
    );
    const colored = Array.from(
      groupBy(runs, ({ trouble }) => trouble),
      ([trouble, own]) => [STYLES[trouble].color, own.map(({ d }) => d).join('')],
    );
    return [...colored, ['var(--color-ink)', marks.join('')]];
  }, [rows, steps]);
  const under = ({ currentTarget, clientX, clientY }: MouseEvent): [HeatRow, Cell] => {
    const { left, top, width, height } = currentTarget.getBoundingClientRect();
    const nth = (share: number, count: number): number =>
      Math.max(0, Math.min(count - 1, Math.floor(share * count)));
    const row = rows[nth((clientY - top) / height, rows.length)]!;
    return [row, row.cells[nth((clientX - left) / width, steps)]!];
  };
  return (
    <svg
      aria-hidden
      viewBox={`0 0 ${steps} ${rows.length}`}
      preserveAspectRatio="none"
      className="w-full cursor-pointer"
      style={{ height: Math.min(BAND.mostPx, rows.length * BAND.rowPx) }}
      onMouseMove={(event) => {
        const [{ key }, { at }] = under(event);
        point({ key, at });
      }}
      onClick={(event) => {
        const [{ server }, cell] = under(event);
        if (isMouse() && cell.calls > 0) router.push(callsHref(callsOfCell(fleet, server, cell)));
      }}
    >
      {paths.map(([color, d]) => (
        <path key={color} d={d} stroke={color} />
      ))}
    </svg>
  );
}

/** How many servers were in trouble in each step, which tells a shared outage from one sick server at any size. */
function Shares({ rows }: { rows: readonly HeatRow[] }): ReactNode {
  const counts = rows[0]!.cells.map(
    (_, at) => rows.filter(({ cells }) => isTroubled(cells[at]!) && cells[at]!.trouble !== 'some').length,
  );
  return (
    <div className={GRID}>
      <span className="truncate text-xs text-soft">In trouble</span>
      <div className="flex gap-px text-center text-[10px] leading-4 text-soft tabular-nums">
        {counts.map((count, at) => (
          <span
            key={at}
            className={`h-4 min-w-0 flex-1 overflow-clip rounded-xs ${count > Math.max(2, rows.length / 10) ? 'bg-bad-wash font-semibold text-bad' : ''}`}
          >
            <span className="max-md:sr-only">{count > 0 && formatCount(count)}</span>
          </span>
        ))}
      </div>
    </div>
  );
}

function Axis({ cells, stepMs }: HeatRow & { stepMs: number }): ReactNode {
  // A label at the very end would have no room.
  const ticks = useInBrowser()
    ? roundSteps(cells, ({ at }) => at, { stepMs, most: TICKS }).filter(
        (cell) => cells.indexOf(cell) < 0.88 * cells.length,
      )
    : [];
  return (
    <div aria-hidden className="relative col-start-2 h-4 overflow-clip text-[11px] text-soft tabular-nums">
      {ticks.map((cell) => (
        <span
          key={cell.at}
          className="absolute border-l border-line pl-1 whitespace-nowrap max-sm:even:hidden"
          style={{ left: `${(100 * cells.indexOf(cell)) / cells.length}%` }}
        >
          {formatTick(cell.at, stepMs)}
        </span>
      ))}
    </div>
  );
}

const LEGEND = (
  <ul className="flex flex-wrap gap-x-3">
    <li>
      <span aria-hidden className="mr-1.5 inline-block size-2 rounded-xs border border-line" />
      {STYLES.idle.label}
    </li>
    {(['fine', 'slow', 'some', 'many', 'most'] as const).map((trouble) => (
      <li key={trouble}>
        <Swatch color={STYLES[trouble].color} />
        {STYLES[trouble].label}
      </li>
    ))}
    <li>▲ Deploy</li>
    <li>
      <span aria-hidden className="mr-1.5 inline-block h-2 w-3 border-b-2 border-ink" />
      Alert
    </li>
    <li>
      <span aria-hidden className="mr-1.5 inline-block h-2 w-3 border-t-2 border-link" />
      Override
    </li>
  </ul>
);

interface Props {
  fleet: Fleet;
  servers: readonly FleetServer[];
  marks: Marks;
  range: Params;
  showEnvironment: boolean;
}

type PictureProps = Omit<Props, 'servers' | 'marks'> & Record<'all' | 'named' | 'rest', readonly HeatRow[]>;

/** The pointer's state is kept here, so that moving it does not build the rows again. */
function Picture({ fleet, all, named, rest, range, showEnvironment }: PictureProps): ReactNode {
  const [spot, point] = useState<Spot>();
  const row = all.find(({ key }) => key === spot?.key);
  const cell = row?.cells.find(({ at }) => at === spot?.at);
  return (
    <div className="flex flex-col gap-px px-3 pt-1 pb-2">
      {all.length > 2 && <Shares rows={all} />}
      {named.map((one) => (
        <div key={one.key} className={GRID}>
          <span className="truncate text-xs leading-4">
            <ServerLink
              of={{ server: one.server.name, environment: one.server.environment }}
              range={range}
              className="hover:underline"
            />
            {showEnvironment && <span className="text-soft"> {one.server.environment}</span>}
          </span>
          <NamedCells row={one} fleet={fleet} point={point} />
        </div>
      ))}
      {rest.length > 0 && (
        <div className={`${GRID} mt-1`}>
          <span className="text-xs text-soft">{plural(rest.length, 'other server')}</span>
          <Band rows={rest} fleet={fleet} point={point} />
        </div>
      )}
      <div className={GRID}>
        <Axis {...all[0]!} stepMs={fleet.sparklineStepMs} />
      </div>
      <p className="min-h-4 text-xs wrap-anywhere text-soft">
        {row && cell ? (
          <>
            <bdi className="font-medium text-ink">{row.server.name}</bdi> at <Timestamp at={iso(cell.at)} />:{' '}
            {inWords(cell)}.{' '}
            {cell.calls > 0 && (
              <Link href={callsHref(callsOfCell(fleet, row.server, cell))} className="link">
                See the calls
              </Link>
            )}
          </>
        ) : (
          'A cell leads to its calls, and a name to its server.'
        )}
      </p>
    </div>
  );
}

function Heatmap({ servers, marks, ...shared }: Props): ReactNode {
  const [all, holdOrder] = useStableOrder(heatRowsOf(shared.fleet, servers, marks), ({ key }) => key);
  const count = all.length <= NAMED.all ? all.length : NAMED.worst;
  return (
    <Section title="The fleet over time" aside={LEGEND}>
      <div {...holdOrder}>
        <Picture all={all} named={all.slice(0, count)} rest={all.slice(count)} {...shared} />
      </div>
    </Section>
  );
}

// The page is also redrawn for its banners, which would lay out every cell again.
export const FleetHeatmap = memo(Heatmap, dequal);
