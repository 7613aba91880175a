import Link from 'next/link';
import type { ReactNode } from 'react';
import { formatDuration } from '@/lib/model/format';
import type { CallSummary } from '@/lib/views/calls/list-calls';
import { Moment } from '../clock';
import { NoData } from '../figures';
import { OutcomeMark } from './outcome-mark';

const TRAITS = { version: 'Version', client: 'Client', instance: 'Instance' } as const;

interface Props {
  calls: readonly CallSummary[];
  withServer?: boolean;
  /** They have no pages any more. */
  expired?: boolean;
  /** Makes each version, client and instance a way to narrow the list. */
  onFilter?: (filter: Record<string, string>) => void;
}

function Row({
  call,
  withServer,
  expired,
  onFilter,
}: Omit<Props, 'calls'> & { call: CallSummary }): ReactNode {
  const trait = (key: keyof typeof TRAITS): ReactNode => {
    const value = call[key];
    if (value === null) return <NoData />;
    if (!onFilter) return value;
    return (
      <button
        type="button"
        tabIndex={-1}
        title={`Show only this ${key}`}
        onClick={() => onFilter({ [key]: value })}
        className="max-w-full truncate align-top underline-offset-2 hover:underline lg:relative"
      >
        {value}
      </button>
    );
  };
  const name = (
    <>
      {withServer && `${call.server} · `}
      <span className="font-semibold">{call.tool}</span>
    </>
  );
  return (
    <tr className={expired ? 'relative' : 'relative hover:bg-hover'}>
      <td className="w-px text-left text-soft max-lg:absolute max-lg:top-2.5 max-lg:right-3 max-lg:w-auto">
        <Moment at={call.endedAt} seconds />
      </td>
      <td className="text-left max-lg:col-span-2">
        <OutcomeMark outcome={call.outcome} />
      </td>
      <td>{formatDuration(call.durationMs)}</td>
      <th scope="row" className="words max-lg:order-first max-lg:pr-28 lg:pl-6 lg:w-full">
        {expired ? (
          name
        ) : (
          <Link href={`/calls/${call.id}`} prefetch={false} className="after:absolute after:inset-0">
            {name}
          </Link>
        )}
        {call.error && <p className="line-clamp-2 text-xs text-soft lg:line-clamp-1">{call.error}</p>}
      </th>
      {(Object.keys(TRAITS) as (keyof typeof TRAITS)[]).map((key) => (
        <td
          key={key}
          className={`max-w-44 truncate text-left ${key === 'version' ? 'max-lg:text-right' : 'max-lg:hidden'}`}
        >
          {trait(key)}
        </td>
      ))}
    </tr>
  );
}

export function CallsTable({ calls, ...rest }: Props): ReactNode {
  return (
    <table className="figures" aria-label="Calls">
      <thead>
        <tr>
          {['Ended', 'Outcome', 'Duration', 'Call', ...Object.values(TRAITS)].map((label) => (
            <th
              key={label}
              scope="col"
              className={label === 'Duration' ? undefined : label === 'Call' ? 'pl-6 text-left' : 'text-left'}
            >
              {label}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {calls.map((call) => (
          <Row key={call.id} call={call} {...rest} />
        ))}
      </tbody>
    </table>
  );
}
