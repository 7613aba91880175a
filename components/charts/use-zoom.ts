import { useRouter } from 'next/navigation';
import { useState } from 'react';
import type { MouseHandlerDataParam } from 'recharts';
import { timeOfSteps } from '@/lib/model/figure-filters';
import type { Charts } from '@/lib/views/server/chart-server';
import { callsHref, type Params } from '../links';
import { useUrl } from '../use-url';
import { indexOf, isMouse } from './chart-props';

export interface ZoomProps {
  charts: Charts;
  /** This filter selects the charted calls. A chart of jobs has none. */
  scope: Params | undefined;
  /** On a page whose own range is fixed, a zoom goes to this address. */
  zoomHref?: (range: Params) => string;
}

type Ends = [string, string];

/** A drag narrows the range, and a click opens the calls of one step. */
export function useZoom({ charts, scope, zoomHref }: ZoomProps): { selection?: Ends; handlers: object } {
  const url = useUrl();
  const router = useRouter();
  const [drag, setDrag] = useState<Ends>();
  const timeAt = (state: MouseHandlerDataParam): string | undefined => charts.points[indexOf(state)]?.at;
  const ends = drag?.toSorted() as Ends | undefined;
  const selection = ends?.[0] === ends?.[1] ? undefined : ends;
  const handlers = {
    onMouseDown: (state: MouseHandlerDataParam, { button }: MouseEvent): void => {
      const at = timeAt(state);
      if (at && button === 0) setDrag([at, at]);
    },
    onMouseMove: (state: MouseHandlerDataParam): void =>
      setDrag((from) => from && [from[0], timeAt(state) ?? from[1]]),
    onMouseLeave: (): void => setDrag(undefined),
    onMouseUp: (): void => {
      setDrag(undefined);
      if (!ends) return;
      const range = timeOfSteps(charts, Date.parse(ends[0]), Date.parse(ends[1]) + charts.stepMs);
      if (selection && zoomHref) router.push(zoomHref(range));
      else if (selection) url.set(range);
      else if (scope && isMouse()) router.push(callsHref({ ...scope, ...range }));
    },
  };
  return { selection, handlers };
}
