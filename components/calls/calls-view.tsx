'use client';

import { type ReactNode, useState } from 'react';
import { plural } from '@/lib/model/format';
import { LIMITS } from '@/lib/model/limits';
import type { CallList } from '@/lib/views/calls/list-calls';
import { Moment } from '../clock';
import type { Params } from '../links';
import { RangePicker } from '../range-picker';
import { Nothing } from '../section';
import { Shell } from '../shell';
import { useLive } from '../use-live';
import { RANGE_PARAMS, useUrl } from '../use-url';
import { CallsTable } from './calls-table';
import { FILTER_PARAMS, Filters } from './filters';

const POLL_MS = 1_500;

export function CallsView({ initial }: { initial: CallList }): ReactNode {
  const url = useUrl();
  const query = url.query([...RANGE_PARAMS, ...FILTER_PARAMS, 'cursor']);
  const live = useLive(`/api/v1/calls${query}`, initial, POLL_MS);
  // New calls would push the rows along under the pointer, and "Older" would skip what they pushed off.
  const [held, setHeld] = useState<{ query: string; list: CallList }>();
  const { calls, next } = held?.query === query ? held.list : live.data;
  const hold = (): void =>
    setHeld(held?.query === query ? held : live.loading ? undefined : { query, list: live.data });
  const release = (): void => setHeld(undefined);
  const { count, from, keptFrom } = live.data;
  const filter = (changes: Params): void => url.set({ ...changes, cursor: undefined });
  const turnTo = (cursor?: string): void => {
    url.set({ cursor });
    scrollTo(0, 0);
  };

  return (
    <Shell feeds={live.refused ? undefined : [live]} section="calls">
      <div className="flex flex-wrap items-center gap-2">
        <h1 className="mr-auto text-lg font-semibold">
          {live.refused
            ? 'Calls'
            : `${count < LIMITS.callsCounted ? '' : 'At least '}${plural(count, 'call')}`}
        </h1>
        {!url.get('trace') && <RangePicker frame={live.data} />}
      </div>
      <Filters onChange={filter} />
      <div
        aria-busy={live.loading}
        onPointerMove={hold}
        onPointerLeave={release}
        onFocus={hold}
        onBlur={release}
        className="panel flex flex-col overflow-clip transition-opacity aria-busy:opacity-50"
      >
        {live.refused ? (
          <Nothing>Change the filter: {live.failure}.</Nothing>
        ) : calls.length === 0 ? (
          <Nothing>No call matches. Remove a filter, or try a longer range.</Nothing>
        ) : (
          <CallsTable calls={calls} withServer={!url.get('server')} onFilter={filter} />
        )}
        {!live.refused && (next ?? url.get('cursor')) && (
          <nav aria-label="Pages" className="flex gap-2 border-t border-line p-2">
            {url.get('cursor') && (
              <button type="button" onClick={() => turnTo()} className="button">
                Newest
              </button>
            )}
            {next && (
              <button type="button" onClick={() => turnTo(next)} className="button ml-auto">
                Older
              </button>
            )}
          </nav>
        )}
      </div>
      {from < keptFrom && (
        <p className="text-xs text-soft">
          Single calls are kept for a shorter time than the figures: those from before{' '}
          <Moment at={keptFrom} /> may be gone.
        </p>
      )}
    </Shell>
  );
}
