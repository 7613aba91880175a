import type { ReactNode } from 'react';
import type { DeliveryView } from '@/lib/alerts/deliver/outbox';
import { Moment } from '../clock';
import { Nothing, Section } from '../section';
import { Badge } from '../status';

function State({ state, attempts }: DeliveryView): ReactNode {
  if (state === 'pending')
    return <Badge tone={attempts > 0 ? 'warn' : 'quiet'}>{attempts > 0 ? 'Retrying' : 'Waiting'}</Badge>;
  return (
    <Badge tone={state === 'failed' ? 'bad' : 'quiet'}>{state === 'failed' ? 'Failed' : 'Delivered'}</Badge>
  );
}

export function DeliveryLog({ deliveries }: { deliveries: DeliveryView[] }): ReactNode {
  return (
    <Section title="Delivery log" aside={deliveries.length > 0 && 'What is waiting, then the newest'}>
      {deliveries.length === 0 ? (
        <Nothing>Nothing has been sent yet.</Nothing>
      ) : (
        <table className="figures">
          <thead>
            <tr>
              {['State', 'Message', 'Channel', 'Last result'].map((label) => (
                <th key={label} scope="col" className="words">
                  {label}
                </th>
              ))}
              <th scope="col">Attempts</th>
              <th scope="col">Queued</th>
            </tr>
          </thead>
          <tbody>
            {deliveries.map((delivery) => (
              <tr key={delivery.id} className="relative">
                <td className="text-left max-lg:absolute max-lg:top-2.5 max-lg:right-3 lg:w-28">
                  <State {...delivery} />
                </td>
                <th scope="row" className="words max-lg:pr-22 max-lg:font-medium">
                  {delivery.title}
                </th>
                <td data-label="Channel" className="words max-lg:col-span-2">
                  {delivery.channel}
                </td>
                <td data-label="Last result" className="words max-lg:col-span-2">
                  {delivery.result ?? '–'}
                  {delivery.nextAt && delivery.attempts > 0 && (
                    <span className="block text-xs text-soft">
                      Again at <Moment at={delivery.nextAt} seconds />
                    </span>
                  )}
                </td>
                <td data-label="Attempts" className="max-lg:col-span-2">
                  {delivery.attempts}
                </td>
                <td data-label="Queued">
                  <Moment at={delivery.createdAt} seconds />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Section>
  );
}
