'use client';

import Link from 'next/link';
import { type ReactNode, useState } from 'react';
import { formatCount, plural } from '@/lib/model/format';
import type { Fleet, FleetServer } from '@/lib/views/fleet/list-servers';
import { NoChannelWarning } from '../alerts/firing';
import { RangePicker } from '../range-picker';
import { Nothing } from '../section';
import { Shell } from '../shell';
import { needsAttention } from '../status';
import { SyntheticNote } from '../synthetic-note';
import { useLive } from '../use-live';
import { RANGE_PARAMS, useRange, useUrl } from '../use-url';
import { FleetTable, RANKINGS } from './fleet-table';
import { Welcome } from './welcome';

function headline(servers: readonly FleetServer[]): string {
  const troubled = servers.filter((server) => needsAttention(server.status.kind)).length;
  const idle = servers.filter((server) => server.status.kind === 'idle').length;
  const all = plural(servers.length, 'server');
  if (troubled > 0)
    return `${formatCount(troubled)} of ${all} ${troubled === 1 ? 'needs' : 'need'} attention`;
  if (servers.length === 0) return 'No servers';
  if (idle === servers.length) return `${all} idle`;
  return `${plural(servers.length - idle, 'server')} healthy${idle > 0 ? `, ${formatCount(idle)} idle` : ''}`;
}

export function FleetView({ initial }: { initial: Fleet }): ReactNode {
  const url = useUrl();
  const live = useLive(`/api/v1/servers${url.query([...RANGE_PARAMS, 'environment'])}`, initial);
  // The URL follows a moment later, which would make the caret jump.
  const [search, setSearch] = useState(url.get('q') ?? '');
  const fleet = live.data;
  const range = useRange(fleet);
  if (fleet.environments.length === 0) {
    return (
      <Shell feeds={[live]} section="servers">
        <Welcome ingest={fleet.ingest} />
      </Shell>
    );
  }

  const environment = url.get('environment')?.trim().toLowerCase();
  const environments = [...new Set([...fleet.environments, ...(environment ? [environment] : [])])];
  const needle = search.trim().toLowerCase();
  const shown = fleet.servers.filter((server) => server.name.toLowerCase().includes(needle));
  const { rejected, lastRejection } = fleet.ingest;

  return (
    <Shell feeds={[live]} section="servers">
      <div className="flex flex-wrap items-center gap-2">
        <h1 className="mr-auto text-lg font-semibold max-lg:w-full">{headline(fleet.servers)}</h1>
        <input
          type="search"
          aria-label="Filter servers"
          placeholder="Filter servers"
          value={search}
          onChange={({ target }) => {
            setSearch(target.value);
            url.set({ q: target.value }, 'replace');
          }}
          className="control w-44 placeholder:text-soft max-lg:min-w-0 max-lg:flex-1 max-sm:text-base"
        />
        <select
          aria-label="Order"
          value={url.get('sort') ?? ''}
          onChange={({ target }) => url.set({ sort: target.value })}
          className="control lg:hidden"
        >
          <option value="">Worst first</option>
          {(['waiting', 'timeouts', 'p99'] as const).map((key) => (
            <option key={key} value={key}>
              {RANKINGS[key]!.label}
            </option>
          ))}
        </select>
        {environments.length > 1 && (
          <select
            aria-label="Environment"
            value={environment ?? ''}
            onChange={({ target }) => url.set({ environment: target.value })}
            className="control max-w-44"
          >
            <option value="">All environments</option>
            {environments.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
        <RangePicker frame={fleet} />
      </div>
      <div aria-busy={live.loading} className="panel overflow-clip transition-opacity aria-busy:opacity-50">
        {shown.length > 0 ? (
          <FleetTable
            servers={shown}
            range={range}
            showEnvironment={environments.length > 1 && !environment}
          />
        ) : (
          <Nothing>No server matches. Clear the filter, or choose another environment.</Nothing>
        )}
      </div>
      <NoChannelWarning />
      <SyntheticNote until={fleet.servers.map((server) => server.syntheticUntil)} from={fleet.from} />
      {rejected > 0 && (
        <p className="text-xs text-warn">
          {plural(rejected, 'span')} rejected in the last day, most recently because {lastRejection}.{' '}
          <Link href="/status" prefetch={false} className="underline underline-offset-2">
            See whose
          </Link>
        </p>
      )}
    </Shell>
  );
}
