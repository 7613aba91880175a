'use client';

import { type ReactNode, useState } from 'react';
import { plural } from '@/lib/model/format';
import { LIMITS } from '@/lib/model/limits';
import type { CallList } from '@/lib/views/calls/list-calls';
import { useLive } from '../api';
import { Timestamp } from '../clock';
import { EnvironmentPicker, useIsMixed } from '../environments';
import type { Params } from '../links';
import { Pager } from '../pager';
import { RangePicker } from '../range-picker';
import { EmptyState } from '../section';
import { Shell } from '../shell';
import { RANGE_PARAMS, useUrl } from '../use-url';
import { CallsTable } from './calls-table';
import { FILTER_PARAMS, Filters } from './filters';

const POLL_MS = 1_500;

export function CallsView({ initial }: { initial: CallList }): ReactNode {
  const url = useUrl();
  const isMixed = useIsMixed();
  const query = url.query([...RANGE_PARAMS, ...FILTER_PARAMS, 'cursor']);
  const live = useLive(`/api/v1/calls${query}`, initial, POLL_MS);
  // The list freezes while in use: new calls would move the rows, and "Older" would skip some.
  const [held, setHeld] = useState<{ query: string; list: CallList }>();
  const { calls, next } = held?.query === query ? held.list : live.data;
  const hold = (): void =>
    setHeld(held?.query === query ? held : live.loading ? undefined : { query, list: live.data });
  const release = (): void => setHeld(undefined);
  const { count, from, keptFrom } = live.data;
  const filter = (changes: Params): void => url.set({ ...changes, cursor: undefined });

  const noMatch = calls.length === 0 && 'No call matches. Remove a filter, or try a longer range.';
  const empty = live.refused ? `Change the filter: ${live.failure}.` : noMatch;

  return (
    <Shell feeds={live.refused ? undefined : [live]} section="calls">
      <div className="flex flex-wrap items-center gap-2">
        <h1 className="mr-auto text-lg font-semibold">
          {live.refused
            ? 'Calls'
            : `${count < LIMITS.callsCounted ? '' : 'At least '}${plural(count, 'call')}`}
        </h1>
        <EnvironmentPicker />
        {!url.get('trace') && <RangePicker frame={live.data} />}
      </div>
      <Filters onChange={filter} />
      <div
        aria-busy={live.loading}
        onPointerMove={hold}
        onPointerLeave={release}
        onFocus={hold}
        onBlur={release}
        className="panel flex flex-col overflow-clip dim-while-busy"
      >
        {empty && <EmptyState>{empty}</EmptyState>}
        {!empty && (
          <CallsTable
            calls={calls}
            withServer={!url.get('server')}
            withEnvironment={isMixed}
            onFilter={filter}
          />
        )}
        {!live.refused && <Pager next={next} />}
      </div>
      {from < keptFrom && (
        <p className="text-xs text-soft">
          Single calls are kept for a shorter time than the figures: those from before{' '}
          <Timestamp at={keptFrom} /> may be gone.
        </p>
      )}
    </Shell>
  );
}
