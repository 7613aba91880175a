import { dequal } from 'dequal';
import { type CSSProperties, memo, type ReactNode, startTransition, useEffect, useState } from 'react';
import { isolate } from '@/lib/model/direction';
import { pick } from '@/lib/model/collections';
import { formatCount, formatRate, plural } from '@/lib/model/format';
import { share } from '@/lib/model/stats';
import type { FleetServer } from '@/lib/views/fleet/list-servers';
import { AlertMark, CIRCUIT_TEXT, needsAttention, StatusBadge } from '../badges';
import { Button } from '../controls';
import {
  type Figure,
  FIGURE_KEYS,
  FigureCells,
  FIGURES,
  NoData,
  WAITING_LOST,
  WaitingLostLink,
} from '../figures';
import { CallsLink, type Params, ServerLink } from '../links';
import { type HeaderCell, Table, textColumn } from '../table';
import { useStableOrder } from '../use-stable-order';
import { useUrl } from '../use-url';
import { Sparkline } from './sparkline';

const STICKY_HEAD = { className: 'sticky top-0 z-10 bg-panel' };

const keyOf = ({ environment, name }: FleetServer): string => `${environment}\n${name}`;

type Ranking = Pick<Figure, 'label' | 'hint'> & { value: (server: FleetServer) => number | null };

/** The mean is left to the server's page, which gives a row's reason the room to be read. */
const SHOWN_FIGURES = FIGURE_KEYS.filter((key) => key !== 'mean');

export const RANKINGS: Record<string, Ranking> = {
  recent: {
    label: 'Last 5 min',
    hint: 'Bad calls in the last five minutes of the range',
    value: ({ recent }) => share(recent.bad, recent.calls),
  },
  ...pick(FIGURES, ...SHOWN_FIGURES),
  waiting: { ...WAITING_LOST, value: ({ waitingLostMs }) => waitingLostMs },
};

function CircuitSummary({ toolCircuits, status }: FleetServer): ReactNode {
  const state = toolCircuits[0]?.state;
  // No breaker reports a circuit that an override holds open.
  if (status.kind === 'circuit_open' && state !== 'open' && state !== 'half_open')
    return <span className={CIRCUIT_TEXT.open}>open</span>;
  if (!state) return <NoData title="No breaker reports" />;
  const count = toolCircuits.filter((tool) => tool.state === state).length;
  return <span className={CIRCUIT_TEXT[state]}>{`${count} ${state.replace('_', '-')}`}</span>;
}

/** An hour's average hides what is happening now. */
function Recent({ calls, bad, from, scope }: FleetServer['recent'] & { scope: Params }): ReactNode {
  if (bad === 0) return calls === 0 ? <NoData title="No calls" /> : <span className="text-soft">0 bad</span>;
  const tone =
    bad / calls >= 0.05 ? 'font-semibold text-bad' : bad / calls >= 0.01 ? 'font-medium text-warn' : '';
  return (
    <CallsLink filter={{ ...scope, from, outcome: 'bad' }} tabIndex={-1} className="figure-link block">
      <span className={`whitespace-normal lg:whitespace-nowrap ${tone}`}>{formatRate(bad / calls)} bad</span>{' '}
      <span className="block text-xs text-soft">
        {formatCount(bad)} of {formatCount(calls)}
      </span>
    </CallsLink>
  );
}

interface TableProps {
  range: Params;
  showEnvironment: boolean;
}

type RowProps = TableProps & { server: FleetServer; byWaiting: boolean };

function RowFigures({ server, range, byWaiting }: RowProps): ReactNode {
  const { name, environment } = server;
  const scope = { server: name, environment, ...range };
  return (
    <>
      <td data-label={RANKINGS.recent!.label}>
        <Recent {...server.recent} scope={{ server: name, environment, to: range.to }} />
      </td>
      <FigureCells
        keys={SHOWN_FIGURES}
        figures={server}
        scope={scope}
        inLink
        narrow={byWaiting ? ['timeouts'] : ['timeouts', 'p99']}
      />
      <td data-label="Waiting lost" className={byWaiting ? undefined : 'max-lg:hidden'}>
        <WaitingLostLink lost={server} scope={scope} isBlind={server.blindCalls > 0} inLink />
      </td>
      <td className="max-lg:hidden">
        <CircuitSummary {...server} />
      </td>
      <td className="self-center lg:max-2xl:hidden">
        <Sparkline {...server.sparkline} />
      </td>
    </>
  );
}

function Row({ hasFigures, ...props }: RowProps & { hasFigures: boolean }): ReactNode {
  const { server, range, showEnvironment } = props;
  const { name, environment, status, runningCalls, openJobs, alert } = server;
  return (
    <tr className="relative hover:bg-hover">
      <td className="text-left corner lg:min-w-32">
        <StatusBadge kind={status.kind} />
      </td>
      <th scope="row" className="words lg:w-full">
        <div className="flex flex-wrap items-baseline gap-x-2 max-lg:pr-28">
          <ServerLink
            of={{ server: name, environment }}
            range={range}
            className="font-semibold after:absolute after:inset-0"
          />
          {alert && status.kind !== 'alerting' && <AlertMark {...alert} />}
          {showEnvironment && <span className="tag">{environment}</span>}
          {server.owner && (
            <span title="Owner" className="text-xs text-soft">
              {server.owner}
            </span>
          )}
          {runningCalls > 0 && <span className="text-xs text-soft">{runningCalls} running</span>}
          {openJobs > 0 && <span className="text-xs text-soft">{plural(openJobs, 'job')}</span>}
        </div>
        <p
          className={`text-xs ${needsAttention(status.kind) ? 'max-lg:mt-0.5 max-lg:text-sm' : 'text-soft'}`}
        >
          {isolate(status.reason)}
        </p>
      </th>
      {hasFigures ? (
        <RowFigures {...props} />
      ) : (
        <td aria-label="Loading" colSpan={Object.keys(RANKINGS).length + 2} />
      )}
    </tr>
  );
}

// Each poll makes new objects, so compare by value: redrawing hundreds of unchanged rows is slow.
const MemoizedRow = memo(Row, dequal);

/** A screenful of rows has its figures from the start. The others have their status, and get the figures just after. */
const ROWS_WITH_FIGURES = { first: 20, step: 60 };

function useRowsWithFigures(all: number): number {
  const [count, setCount] = useState(ROWS_WITH_FIGURES.first);
  // Any other update makes React begin a transition again, so each is short.
  useEffect(() => {
    if (count < all) startTransition(() => setCount(count + ROWS_WITH_FIGURES.step));
  }, [count, all]);
  return count;
}

export function FleetTable({ servers, ...shared }: TableProps & { servers: FleetServer[] }): ReactNode {
  const url = useUrl();
  const sort = Object.keys(RANKINGS).find((key) => key === url.get('sort'));
  const value = (server: FleetServer): number => (sort ? (RANKINGS[sort]!.value(server) ?? -1) : 0);
  const [rows, holdOrder] = useStableOrder(
    servers.toSorted((a, b) => value(b) - value(a)),
    keyOf,
  );
  const withFigures = useRowsWithFigures(rows.length);
  const sortable = (key: typeof sort, label: string, hint: string): HeaderCell => ({
    'aria-sort': key === sort ? 'descending' : undefined,
    label: (
      <Button
        title={hint}
        onClick={() => url.set({ sort: key })}
        className={key === sort ? 'text-ink' : 'hover:text-ink'}
      >
        {label}
        {key === sort && <span aria-hidden> ↓</span>}
      </Button>
    ),
  });
  const columns = [
    { ...sortable(undefined, 'Status', 'Worst first'), className: 'words' },
    textColumn('Server'),
    ...Object.entries(RANKINGS).map(([key, { label, hint }]) => sortable(key, label, hint)),
    'Circuits',
    {
      label: (
        <>
          Calls <span className="text-bad">and bad calls</span>
        </>
      ),
      className: 'lg:max-2xl:hidden',
    },
  ];

  return (
    <Table
      aria-label="Servers"
      className="fleet"
      style={
        { '--digits': formatCount(Math.max(0, ...servers.map(({ calls }) => calls))).length } as CSSProperties
      }
      columns={columns}
      head={STICKY_HEAD}
      body={holdOrder}
    >
      {rows.map((server, at) => (
        <MemoizedRow
          key={keyOf(server)}
          server={server}
          {...shared}
          byWaiting={sort === 'waiting'}
          hasFigures={at < withFigures}
        />
      ))}
    </Table>
  );
}
