import type { ReactNode } from 'react';
import { callsFromPercentile } from '@/lib/model/figure-filters';
import { formatCount, formatDuration, formatRate, plural } from '@/lib/model/format';
import { OTHER } from '@/lib/model/names';
import type { Client, Dependency } from '@/lib/views/clients/list-clients';
import { WHOLE_SERVER } from '@/protocol/conventions';
import { Duration, FIGURES, FigureLink, NoData, WAITING_LOST, WaitingLostLink } from '../figures';
import { CallsLink, clientsHref, Link, type Params, ServerLink } from '../links';
import { type Column, Table, textColumn } from '../table';
import { useStableOrder } from '../use-stable-order';

const WAITING: Column = { label: WAITING_LOST.label, title: WAITING_LOST.hint };
const DEADLINE: Column = {
  label: 'Deadline',
  title: 'How long it waits: as it declares, as it is seen to give up, or as its kind does by default',
};
const CIRCUITS: Column = { label: 'Open circuits', title: 'Those of its own breaker' };
const SHOWN_FIGURES = ['calls', 'timeouts', 'errors', 'p99'] as const;
const BLAMED_SERVERS = 3;

const Deadline = ({ ms }: { ms: number | null }): ReactNode =>
  ms === null ? <NoData title="Not known yet" /> : formatDuration(ms);

/** Names that are past the limit are counted together, and no filter selects them. */
const scopeOf = ({ name, environment }: Client, range: Params): Params | undefined =>
  name === OTHER ? undefined : { client: name, environment, ...range };

function ClientRow({
  client,
  range,
  showEnvironment,
}: {
  client: Client;
  range: Params;
  showEnvironment: boolean;
}): ReactNode {
  const { name, environment, servers, serverCount, waitingLostMs, openCircuits } = client;
  const costly = servers.filter((one) => one.waitingLostMs > 0).slice(0, BLAMED_SERVERS);
  return (
    <tr className="relative hover:bg-hover">
      <th scope="row" className="words lg:w-full">
        <Link
          href={clientsHref({ client: name, environment, ...range })}
          className="font-semibold after:absolute after:inset-0"
        >
          <bdi>{name}</bdi>
        </Link>{' '}
        {showEnvironment && <span className="tag">{environment}</span>}
        <p className="text-xs text-soft">
          Calls {plural(serverCount, 'server')}
          {costly.map(({ server, waitingLostMs: ms }, at) => (
            <span key={server}>
              {at === 0 ? '; lost' : ','} {formatDuration(ms)} on <bdi>{server}</bdi>
            </span>
          ))}
        </p>
      </th>
      {SHOWN_FIGURES.map((key) => (
        <td
          key={key}
          data-label={FIGURES[key].label}
          className={key === 'errors' || key === 'p99' ? 'max-lg:hidden' : undefined}
        >
          <FigureLink name={key} figures={client} scope={scopeOf(client, range)} inLink />
        </td>
      ))}
      <td data-label={WAITING_LOST.label}>
        {waitingLostMs > 0 ? formatDuration(waitingLostMs) : <span className="text-soft">none</span>}
      </td>
      <td data-label="Deadline">
        <Deadline ms={client.deadlineMs} />
      </td>
      <td
        data-label="Open circuits"
        className={openCircuits > 0 ? 'font-medium text-bad' : 'text-soft max-lg:hidden'}
      >
        {openCircuits > 0 ? formatCount(openCircuits) : 'none'}
      </td>
    </tr>
  );
}

export function ClientsTable({
  clients,
  ...shared
}: {
  clients: Client[];
  range: Params;
  showEnvironment: boolean;
}): ReactNode {
  const keyOf = ({ name, environment }: Client): string => `${environment}\n${name}`;
  const [rows, holdOrder] = useStableOrder(clients, keyOf);
  const figures = SHOWN_FIGURES.map((key) => ({ label: FIGURES[key].label, title: FIGURES[key].hint }));
  return (
    <Table
      aria-label="Clients"
      columns={[textColumn('Client'), ...figures, WAITING, DEADLINE, CIRCUITS]}
      body={holdOrder}
    >
      {rows.map((client) => (
        <ClientRow key={keyOf(client)} client={client} {...shared} />
      ))}
    </Table>
  );
}

function DependencyRow({
  dependency,
  client,
  range,
}: {
  dependency: Dependency;
  client: Client;
  range: Params;
}): ReactNode {
  const { server, calls, timeouts, bad, p99Ms, openCircuits } = dependency;
  const own = scopeOf(client, range);
  const linked = (filter: Params, children: ReactNode): ReactNode =>
    own ? (
      <CallsLink filter={{ ...own, server, ...filter }} className="figure-link">
        {children}
      </CallsLink>
    ) : (
      children
    );
  const failures = (count: number, outcome: string): ReactNode =>
    count === 0 ? (
      <span className="text-soft">0</span>
    ) : (
      linked(
        { outcome },
        <>
          {formatCount(count)} <span className="text-xs text-soft">{formatRate(count / calls)}</span>
        </>,
      )
    );
  return (
    <tr>
      <th scope="row" className="words lg:w-full">
        <ServerLink of={dependency} range={{ ...range, client: own?.client }} />
      </th>
      <td data-label="Calls">{linked({}, formatCount(calls))}</td>
      <td data-label="Timeouts">{failures(timeouts, 'timeouts')}</td>
      <td data-label="Bad calls">{failures(bad, 'bad')}</td>
      <td data-label="p99">
        {p99Ms === null ? (
          <NoData />
        ) : (
          linked(callsFromPercentile(p99Ms), <Duration ms={p99Ms} atLeast={dependency.p99IsLowerBound} />)
        )}
      </td>
      <td data-label={WAITING_LOST.label} className="max-lg:col-span-2">
        {own ? (
          <WaitingLostLink lost={dependency} scope={{ ...own, server }} />
        ) : (
          formatDuration(dependency.waitingLostMs)
        )}
      </td>
      <td data-label="Deadline">
        <Deadline ms={dependency.deadlineMs} />
      </td>
      <td
        data-label="Open circuits"
        className={`max-w-56 truncate ${openCircuits.length > 0 ? 'font-medium text-bad' : 'text-soft max-lg:hidden'}`}
      >
        {openCircuits.map((tool) => (tool === WHOLE_SERVER ? 'the whole server' : tool)).join(', ') || 'none'}
      </td>
    </tr>
  );
}

export function DependenciesTable({ client, range }: { client: Client; range: Params }): ReactNode {
  const [rows, holdOrder] = useStableOrder(client.servers, ({ server }) => server);
  return (
    <Table
      columns={[textColumn('Server'), 'Calls', 'Timeouts', 'Bad calls', 'p99', WAITING, DEADLINE, CIRCUITS]}
      body={holdOrder}
    >
      {rows.map((dependency) => (
        <DependencyRow key={dependency.server} dependency={dependency} client={client} range={range} />
      ))}
    </Table>
  );
}
