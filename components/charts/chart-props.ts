import type { LabelProps, MouseHandlerDataParam } from 'recharts';
import type { Bar } from '@/lib/model/figures';
import { formatDuration } from '@/lib/model/format';

export const AXIS = {
  tick: { fill: 'var(--color-soft)', fontSize: 11 },
  tickLine: false,
  axisLine: false,
} as const;
export const Y_AXIS = { ...AXIS, width: 54 } as const;
export const COUNT_AXIS = {
  ...Y_AXIS,
  allowDecimals: false,
  niceTicks: 'snap125',
  tickFormatter: (count: number): string =>
    count.toLocaleString('en-US', { notation: 'compact', maximumFractionDigits: 2 }),
} as const;
export const GRID = { vertical: false, stroke: 'var(--color-line)' } as const;
export const CHART_PROPS = {
  responsive: true,
  className: 'h-52 w-full select-none',
  margin: { top: 22, right: 16, bottom: 2, left: 0 },
} as const;
export const STACKED_BAR = { stackId: 'calls', isAnimationActive: false } as const;
export const TOOLTIP = { isAnimationActive: false, filterNull: false, wrapperStyle: { zIndex: 20 } } as const;

/** Builds the small label above a line or a band on a chart. */
export function topLabel(value: string, fill: string, offset = 4, fontSize = 10): LabelProps {
  return { value, fill, offset, fontSize, position: 'top' };
}

/** Lists the ticks that a log axis can have: each of `multiples` at every power of ten. */
export const logTicks = (multiples: readonly number[]): number[] =>
  Array.from({ length: 16 }, (_, at) => multiples.map((multiple) => Number(`${multiple}e${at - 4}`))).flat();

export const describeBin = ({ fromMs, toMs }: Bar): string =>
  `${formatDuration(fromMs)} to under ${formatDuration(toMs)}`;

export const indexOf = ({ activeTooltipIndex }: MouseHandlerDataParam): number =>
  Number(activeTooltipIndex ?? -1);

/** On a touch screen a tap is the only way to read a tooltip, so only a mouse click navigates. */
export const isMouse = (): boolean => !matchMedia('(pointer: coarse)').matches;
