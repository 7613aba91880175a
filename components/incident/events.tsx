import type { ReactNode } from 'react';
import type { TimelineEvent } from '@/lib/views/incident/timeline';
import { Timestamp } from '../clock';
import { Section } from '../section';

const KINDS: Record<TimelineEvent['kind'], string> = {
  deploy: 'font-medium text-ink',
  limit: 'text-link',
  circuit: 'text-warn',
  alert: 'text-bad',
  silence: 'text-soft',
};

export function Events({ events }: { events: readonly TimelineEvent[] }): ReactNode {
  return (
    <Section title="Timeline">
      <ol className="grid grid-cols-[auto_auto_1fr] items-baseline gap-x-3 gap-y-1.5 px-3 pt-1 pb-3">
        {events.map(({ at, kind, text }, index) => (
          <li key={index} className="col-span-full grid grid-cols-subgrid items-baseline">
            <Timestamp at={at} seconds className="text-right text-xs text-soft" />
            <span className={`text-xs capitalize ${KINDS[kind]}`}>{kind}</span>
            <span className="wrap-anywhere">{text}</span>
          </li>
        ))}
      </ol>
    </Section>
  );
}
