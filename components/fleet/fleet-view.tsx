'use client';

import { type ReactNode, useMemo } from 'react';
import { formatCount, plural } from '@/lib/model/format';
import type { Marks } from '@/lib/views/fleet/list-marks';
import type { Fleet, FleetServer } from '@/lib/views/fleet/list-servers';
import { ownedBy } from '@/lib/views/owners/owned-by';
import { NoChannelWarning } from '../alerts/firing';
import { SLOW_POLL_MS, useLive } from '../api';
import { needsAttention } from '../badges';
import { FilterBox, matchesFilter, Select } from '../controls';
import { EnvironmentPicker, useIsMixed } from '../environments';
import { Link } from '../links';
import { OwnerFilter } from '../owners/owner-filter';
import { RangePicker } from '../range-picker';
import { Panel } from '../section';
import { AllRetired } from '../server/retired';
import { ProbeAServer } from '../server/settings-dialog';
import { Shell } from '../shell';
import { SyntheticNote } from '../synthetic-note';
import { RANGE_PARAMS, useFilterText, useRange, useUrl } from '../use-url';
import { FleetTable, RANKINGS } from './fleet-table';
import { FleetHeatmap } from './heatmap';
import { Welcome } from './welcome';

/** A phone has no table head to sort by, so it gets these choices. */
const PHONE_ORDERS = [
  ['', 'Worst first'] as const,
  ...['waiting', 'timeouts', 'p99'].map((key) => [key, RANKINGS[key]!.label] as const),
];

function headline(servers: readonly FleetServer[]): string {
  const troubled = servers.filter((server) => needsAttention(server.status.kind)).length;
  const all = plural(servers.length, 'server');
  if (troubled > 0)
    return `${formatCount(troubled)} of ${all} ${troubled === 1 ? 'needs' : 'need'} attention`;
  if (servers.length === 0) return 'No servers';
  return (['healthy', 'unverified', 'idle'] as const)
    .map((kind) => ({ kind, count: servers.filter(({ status }) => status.kind === kind).length }))
    .filter(({ count }) => count > 0)
    .map(({ kind, count }, at) => `${at === 0 ? plural(count, 'server') : formatCount(count)} ${kind}`)
    .join(', ');
}

/** The first answers come as JSON, which React passes on several times faster than as many objects. */
export function FleetView({ json }: { json: string }): ReactNode {
  const initial = useMemo(() => JSON.parse(json) as { fleet: Fleet; marks: Marks }, [json]);
  const url = useUrl();
  const query = url.query([...RANGE_PARAMS, 'environment']);
  const live = useLive(`/api/v1/servers${query}`, initial.fleet);
  const marks = useLive(`/api/v1/marks${query}`, initial.marks, SLOW_POLL_MS).data;
  const [search, setSearch] = useFilterText();
  const fleet = live.data;
  const showEnvironment = useIsMixed();
  const range = useRange(fleet);
  if (fleet.environments.length === 0) {
    return (
      <Shell feeds={[live]} section="servers">
        {fleet.retired > 0 ? <AllRetired count={fleet.retired} /> : <Welcome ingest={fleet.ingest} />}
      </Shell>
    );
  }

  const owned = ownedBy(url.get('owner'), fleet).servers;
  const shown = owned.filter((server) => matchesFilter(server.name, search));
  const { rejected, lastRejection } = fleet.ingest;
  const shared = { servers: shown, range, showEnvironment };

  return (
    <Shell feeds={[live]} section="servers">
      <div className="flex flex-wrap items-center gap-2">
        <h1 className="mr-auto text-lg font-semibold max-lg:w-full">{headline(owned)}</h1>
        <FilterBox
          label="Filter servers"
          value={search}
          onChange={setSearch}
          className="max-lg:min-w-32 max-lg:flex-1"
        />
        <Select
          aria-label="Order"
          value={url.get('sort') ?? ''}
          options={PHONE_ORDERS}
          onChange={(sort) => url.set({ sort })}
          className="lg:hidden"
        />
        <EnvironmentPicker />
        <OwnerFilter owners={fleet.servers.map(({ owner }) => owner)} />
        <RangePicker frame={fleet} />
      </div>
      <NoChannelWarning />
      {shown.length > 0 && <FleetHeatmap fleet={fleet} marks={marks} {...shared} />}
      <Panel
        aria-busy={live.loading}
        className="overflow-clip dim-while-busy"
        empty={
          shown.length === 0 && 'No server matches. Clear the filter, or choose another environment or owner.'
        }
      >
        <FleetTable {...shared} />
      </Panel>
      <div className="flex flex-wrap gap-2">
        <Link href="/connect" className="button">
          Connect a server or an agent
        </Link>
        <ProbeAServer />
      </div>
      <SyntheticNote until={fleet.servers.map((server) => server.syntheticUntil)} from={fleet.from} />
      {rejected > 0 && (
        <p className="text-xs text-warn">
          {plural(rejected, 'span')} rejected in the last day, most recently because {lastRejection}.{' '}
          <Link href="/status" className="underline underline-offset-2">
            See whose
          </Link>
        </p>
      )}
    </Shell>
  );
}
