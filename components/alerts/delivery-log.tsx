import type { ReactNode } from 'react';
import type { DeliveryView } from '@/lib/alerts/deliver/log';
import { request } from '../api';
import { Badge } from '../badges';
import { Timestamp } from '../clock';
import { ActionButton } from '../form';
import { Section } from '../section';
import { Table, textColumn } from '../table';

const COLUMNS = [
  textColumn('State'),
  textColumn('Message'),
  textColumn('Channel', 'lg:w-36'),
  textColumn('Last result'),
  'Attempts',
  'Queued',
];

function State({ state, attempts }: DeliveryView): ReactNode {
  if (state === 'pending')
    return <Badge tone={attempts > 0 ? 'warn' : 'quiet'}>{attempts > 0 ? 'Retrying' : 'Waiting'}</Badge>;
  if (state === 'withdrawn') return <Badge tone="quiet">Withdrawn</Badge>;
  return state === 'failed' ? <Badge tone="bad">Failed</Badge> : <Badge tone="quiet">Delivered</Badge>;
}

export type Log = { deliveries: DeliveryView[]; now: string };

/** A message that only waits for its turn needs no more words. */
function NextAttempt({ delivery, now }: { delivery: DeliveryView; now: string }): ReactNode {
  const { id, state, nextAt, attempts, canRetry } = delivery;
  if (state === 'pending' && attempts === 0 && nextAt! <= now) return null;
  return (
    <div className="flex flex-wrap items-center gap-x-2 text-xs text-soft empty:hidden">
      {nextAt && (
        <span>
          {attempts > 0 ? 'Again at' : 'Held until'} <Timestamp at={nextAt} seconds />
        </span>
      )}
      {canRetry && (
        <ActionButton className="link py-1" action={() => request('POST', `/api/v1/deliveries/${id}/retry`)}>
          Retry now
        </ActionButton>
      )}
    </div>
  );
}

export function DeliveryLog({ deliveries, now }: Log): ReactNode {
  return (
    <Section
      title="Delivery log"
      aside={deliveries.length > 0 && 'What is waiting, then the newest'}
      empty={deliveries.length === 0 && 'Nothing has been sent yet.'}
    >
      <Table columns={COLUMNS}>
        {deliveries.map((delivery) => (
          <tr key={delivery.id} className="relative">
            <td className="text-left corner lg:w-28">
              <State {...delivery} />
            </td>
            <th scope="row" className="words max-lg:pr-22 max-lg:font-medium">
              {delivery.title}
            </th>
            <td data-label="Channel" className="words max-lg:col-span-2">
              {delivery.channel}
            </td>
            <td data-label="Last result" className="words max-lg:order-last max-lg:col-span-full">
              {delivery.result ?? '–'}
              <NextAttempt {...{ delivery, now }} />
            </td>
            <td data-label="Attempts">{delivery.attempts}</td>
            <td data-label="Queued">
              <Timestamp at={delivery.createdAt} seconds />
            </td>
          </tr>
        ))}
      </Table>
    </Section>
  );
}
