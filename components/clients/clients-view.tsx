'use client';

import type { ReactNode } from 'react';
import { isolate } from '@/lib/model/direction';
import { formatCount, formatDuration, plural } from '@/lib/model/format';
import type { ClientList } from '@/lib/views/clients/list-clients';
import { useLive } from '../api';
import { Timestamp } from '../clock';
import { Button, FilterBox } from '../controls';
import { EnvironmentPicker, useIsMixed } from '../environments';
import { RangePicker } from '../range-picker';
import { Panel, Section } from '../section';
import { Shell } from '../shell';
import { RANGE_PARAMS, useFilterText, useRange, useUrl } from '../use-url';
import { DependencyMap } from './dependency-map';
import { foldedInWords } from './folded';
import { ClientsTable, DependenciesTable } from './tables';

const EVERY_MS = 1_500;

function headline({ clients, count }: ClientList, isOne: boolean): string {
  const [worst] = clients;
  if (!worst) return 'No clients';
  const lost = worst.waitingLostMs > 0 ? `lost ${formatDuration(worst.waitingLostMs)} of waiting` : undefined;
  if (isOne) return [worst.name, lost].filter(Boolean).join(' ');
  return lost && count > 1
    ? `${plural(count, 'client')}; ${worst.name} ${lost}`
    : lost
      ? `${worst.name} ${lost}`
      : plural(count, 'client');
}

export function ClientsView({ initial }: { initial: ClientList }): ReactNode {
  const url = useUrl();
  const [search, setSearch] = useFilterText();
  const query = url.query([...RANGE_PARAMS, 'environment', 'server', 'client'], { q: search.trim() });
  const live = useLive(`/api/v1/clients${query}`, initial, EVERY_MS);
  const { clients, count, foldedCalls, countedFrom } = live.data;
  const range = useRange(live.data);
  const [client, server] = ['client', 'server'].map(url.get);
  const showEnvironment = useIsMixed();
  const isFiltered = !!(client ?? server ?? search);
  const empty =
    clients.length === 0 &&
    (isFiltered
      ? 'No client matches. Clear the filter, or try a longer range.'
      : countedFrom
        ? 'No call of this range is counted by client.'
        : 'No tool was called in this range. Each agent or host is listed here under the name that it gives.');

  return (
    <Shell feeds={[live]} section="clients">
      <div className="flex flex-wrap items-center gap-2">
        <h1 className="mr-auto text-lg font-semibold wrap-anywhere max-lg:w-full">
          {isolate(headline(live.data, !!client))}
        </h1>
        {server && (
          <Button
            onClick={() => url.set({ server: undefined })}
            className="control max-w-full truncate border-link"
          >
            Only calls to {server} <span className="pl-1 text-soft">✕</span>
          </Button>
        )}
        {client ? (
          <Button onClick={() => url.set({ client: undefined })}>All clients</Button>
        ) : (
          <FilterBox
            label="Filter clients"
            value={search}
            onChange={setSearch}
            className="max-lg:min-w-0 max-lg:flex-1"
          />
        )}
        <EnvironmentPicker />
        <RangePicker frame={live.data} />
      </div>
      <div aria-busy={live.loading} className="flex flex-col gap-4 dim-while-busy">
        {!empty && (
          // With large text on a phone, the map has no room for names. The table says the same.
          <div className="@max-[18rem]:hidden">
            <DependencyMap clients={clients} range={range} showEnvironment={showEnvironment} />
          </div>
        )}
        <Panel className="overflow-clip" empty={empty}>
          <ClientsTable clients={clients} range={{ ...range, server }} showEnvironment={showEnvironment} />
        </Panel>
        {client &&
          clients.map((one) => (
            <Section
              key={one.environment}
              title="Its servers"
              aside={showEnvironment && `in ${one.environment}`}
            >
              <DependenciesTable client={one} range={range} />
            </Section>
          ))}
      </div>
      {count > clients.length && (
        <p className="text-xs text-soft">
          These are the first {formatCount(clients.length)} of {formatCount(count)}. Use the filter to find
          the others.
        </p>
      )}
      {foldedCalls > 0 && <p className="text-xs text-soft">{foldedInWords(foldedCalls)}</p>}
      {countedFrom && (
        <p className="text-xs text-soft">
          Calls are counted by client since <Timestamp at={countedFrom} />, when Tailwatch was upgraded.
        </p>
      )}
    </Shell>
  );
}
