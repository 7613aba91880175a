import Link from 'next/link';
import { memo, type ReactNode } from 'react';
import { formatDuration, plural } from '@/lib/model/format';
import type { FleetServer } from '@/lib/views/fleet/list-servers';
import { type Figure, FigureCells, FIGURES, TIMED } from '../figures';
import { callsHref, type Params, serverHref } from '../links';
import { AlertMark, CIRCUIT_TEXT, needsAttention, StatusBadge } from '../status';
import { useStillOrder } from '../use-still-order';
import { useUrl } from '../use-url';
import { Sparkline } from './sparkline';

const keyOf = ({ environment, name }: FleetServer): string => `${environment}\n${name}`;

type Ranking = Pick<Figure, 'label' | 'hint'> & { value: (server: FleetServer) => number | null };

export const RANKINGS: Record<string, Ranking> = {
  ...FIGURES,
  waiting: {
    label: 'Waiting lost',
    hint: 'What callers spent on calls that were cut off, and on successes past the usual p99',
    value: ({ waitingLostMs }) => waitingLostMs,
  },
};

function CircuitSummary({ toolCircuits }: FleetServer): ReactNode {
  const state = toolCircuits[0]?.state;
  if (!state)
    return (
      <span className="text-soft" title="No breaker reports">
        –
      </span>
    );
  const count = toolCircuits.filter((tool) => tool.state === state).length;
  return <span className={CIRCUIT_TEXT[state]}>{`${count} ${state.replace('_', '-')}`}</span>;
}

function Row({
  server,
  range,
  byWaiting,
  showEnvironment,
}: {
  server: FleetServer;
  range: Params;
  byWaiting: boolean;
  showEnvironment: boolean;
}): ReactNode {
  const { name, environment, status, runningCalls, openJobs, alert, waitingLostMs } = server;
  const scope = { server: name, environment, ...range };
  return (
    <tr className="relative hover:bg-hover">
      <td className="w-px text-left max-lg:absolute max-lg:top-2.5 max-lg:right-3 max-lg:w-auto lg:min-w-32">
        <StatusBadge kind={status.kind} />
      </td>
      <th scope="row" className="words lg:w-full">
        <div className="flex flex-wrap items-baseline gap-x-2 max-lg:pr-28">
          <Link
            href={serverHref(scope, range)}
            prefetch={false}
            className="font-semibold after:absolute after:inset-0"
          >
            {name}
          </Link>
          {alert && status.kind !== 'alerting' && <AlertMark {...alert} />}
          {showEnvironment && <span className="tag">{environment}</span>}
          {runningCalls > 0 && <span className="text-xs text-soft">{runningCalls} running</span>}
          {openJobs > 0 && <span className="text-xs text-soft">{plural(openJobs, 'job')}</span>}
        </div>
        <p
          title={status.reason}
          className={`text-xs lg:line-clamp-2 xl:line-clamp-1 ${needsAttention(status.kind) ? 'max-lg:mt-0.5 max-lg:text-sm' : 'text-soft'}`}
        >
          {status.reason}
        </p>
      </th>
      <FigureCells
        figures={server}
        scope={scope}
        inLink
        narrow={byWaiting ? ['timeouts', 'p99'] : ['timeouts', 'errors', 'p99']}
      />
      <td data-label="Waiting lost" className={byWaiting ? undefined : 'max-lg:hidden'}>
        {waitingLostMs > 0 ? (
          <Link
            href={callsHref({
              ...scope,
              outcome: `${TIMED},cancelled,disconnected,lost`,
              minMs: FIGURES.p95.filter(server).minMs,
            })}
            prefetch={false}
            tabIndex={-1}
            className="underline-offset-2 hover:underline lg:relative"
          >
            {formatDuration(waitingLostMs)}
          </Link>
        ) : (
          <span className="text-soft">none</span>
        )}
      </td>
      <td className="max-lg:hidden">
        <CircuitSummary {...server} />
      </td>
      <td className="align-middle max-lg:self-center lg:max-xl:hidden">
        <Sparkline {...server.sparkline} />
      </td>
    </tr>
  );
}

// Each answer is new objects, and drawing hundreds of unchanged rows again would hold up the rest.
const StillRow = memo(Row, (before, after) => JSON.stringify(before) === JSON.stringify(after));

export function FleetTable({
  servers,
  range,
  showEnvironment,
}: {
  servers: FleetServer[];
  range: Params;
  showEnvironment: boolean;
}): ReactNode {
  const url = useUrl();
  const sort = Object.keys(RANKINGS).find((key) => key === url.get('sort'));
  const value = (server: FleetServer): number => (sort ? (RANKINGS[sort]!.value(server) ?? -1) : 0);
  const [rows, holdStill] = useStillOrder(
    servers.toSorted((a, b) => value(b) - value(a)),
    keyOf,
  );
  const sorter = (key: typeof sort, label: string, hint: string): ReactNode => (
    <button
      type="button"
      title={hint}
      onClick={() => url.set({ sort: key })}
      className={key === sort ? 'text-ink' : 'hover:text-ink'}
    >
      {label}
      {key === sort && <span aria-hidden> ↓</span>}
    </button>
  );

  return (
    <table className="figures" aria-label="Servers">
      <thead className="sticky top-0 z-10 bg-panel">
        <tr>
          <th scope="col" className="words" aria-sort={sort ? undefined : 'descending'}>
            {sorter(undefined, 'Status', 'Worst first')}
          </th>
          <th scope="col" className="words">
            Server
          </th>
          {Object.entries(RANKINGS).map(([key, { label, hint }]) => (
            <th key={key} scope="col" aria-sort={key === sort ? 'descending' : undefined}>
              {sorter(key, label, hint)}
            </th>
          ))}
          <th scope="col">Circuits</th>
          <th scope="col" className="lg:max-xl:hidden">
            Calls <span className="text-bad">and bad calls</span>
          </th>
        </tr>
      </thead>
      <tbody {...holdStill}>
        {rows.map((server) => (
          <StillRow
            key={keyOf(server)}
            server={server}
            showEnvironment={showEnvironment}
            range={range}
            byWaiting={sort === 'waiting'}
          />
        ))}
      </tbody>
    </table>
  );
}
