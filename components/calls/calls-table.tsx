import type { ReactNode } from 'react';
import { isolate } from '@/lib/model/direction';
import { formatDuration } from '@/lib/model/format';
import type { CallSummary } from '@/lib/views/calls/list-calls';
import { Timestamp } from '../clock';
import { Button } from '../controls';
import { NoData } from '../figures';
import { Link } from '../links';
import { OutcomeMark } from '../outcomes';
import { type Column, Table } from '../table';

const FILTER_COLUMNS = { version: 'Version', client: 'Client', instance: 'Instance' } as const;

const leftAligned = (label: string): Column => ({ label, className: 'text-left' });
const COLUMNS = [
  leftAligned('Ended'),
  leftAligned('Outcome'),
  'Duration',
  { label: 'Call', className: 'pl-6 text-left' },
  ...Object.values(FILTER_COLUMNS).map(leftAligned),
];

interface Props {
  withServer?: boolean;
  withEnvironment?: boolean;
  /** The calls are past retention, so they have no pages to link to. */
  expired?: boolean;
  /** With this, a click on a version, client or instance narrows the list. */
  onFilter?: (filter: Record<string, string>) => void;
}

function Row({
  call,
  withServer,
  withEnvironment,
  expired,
  onFilter,
}: Props & { call: CallSummary }): ReactNode {
  const filterCell = (key: keyof typeof FILTER_COLUMNS): ReactNode => {
    const value = call[key];
    if (value === null) return <NoData />;
    if (!onFilter) return value;
    return (
      <Button
        tabIndex={-1}
        title={`Show only this ${key}`}
        onClick={() => onFilter({ [key]: value })}
        className="max-w-full truncate align-top figure-link"
      >
        {value}
      </Button>
    );
  };
  const name = (
    <>
      {withServer && `${isolate(call.server)} · `}
      <span className="font-semibold">{call.tool}</span>
    </>
  );
  return (
    <tr className={expired ? 'relative' : 'relative hover:bg-hover'}>
      <td className="w-px text-left text-soft corner max-lg:w-auto">
        <Timestamp at={call.endedAt} seconds />
      </td>
      <td className="text-left max-lg:col-span-2">
        <OutcomeMark outcome={call.outcome} />
      </td>
      <td>{formatDuration(call.durationMs)}</td>
      <th scope="row" className="words max-lg:order-first max-lg:pr-28 lg:pl-6 lg:w-full">
        {expired ? (
          name
        ) : (
          <Link href={`/calls/${call.id}`} className="after:absolute after:inset-0">
            {name}
          </Link>
        )}{' '}
        {withEnvironment && <span className="tag">{call.environment}</span>}
        {call.error && (
          <p className="line-clamp-2 text-xs text-soft lg:line-clamp-1">{isolate(call.error)}</p>
        )}
      </th>
      {(Object.keys(FILTER_COLUMNS) as (keyof typeof FILTER_COLUMNS)[]).map((key) => (
        <td
          key={key}
          className={`max-w-44 truncate text-left normal-nums ${key === 'version' ? 'max-lg:text-right' : 'max-lg:hidden'}`}
        >
          {filterCell(key)}
        </td>
      ))}
    </tr>
  );
}

export function CallsTable({ calls, ...rest }: Props & { calls: readonly CallSummary[] }): ReactNode {
  return (
    <Table aria-label="Calls" columns={COLUMNS}>
      {calls.map((call) => (
        <Row key={call.id} call={call} {...rest} />
      ))}
    </Table>
  );
}
