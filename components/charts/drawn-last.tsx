import { dequal } from 'dequal';
import { type ComponentType, memo, type ReactNode, useDeferredValue } from 'react';
import type { Charts } from '@/lib/views/server/chart-server';

/** The passing of time changes a chart only once it adds a step. */
const withoutClock = (props: { charts?: Charts }): object => ({
  ...props,
  charts: { ...props.charts, now: undefined },
});

/** A chart is slow to draw, so it follows the page's words and figures, and only if what it shows has changed. */
export function drawnLast<Props extends object>(Chart: (props: Props) => ReactNode): ComponentType<Props> {
  const Kept = memo(Chart, (before, after) => dequal(withoutClock(before), withoutClock(after)));
  return function DrawnLast(props) {
    return <Kept {...useDeferredValue(props)} />;
  };
}
