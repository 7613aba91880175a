import type { ReactNode } from 'react';
import { isolate } from '@/lib/model/direction';
import type { TimelineEvent } from '@/lib/views/incident/timeline';
import { request } from '../api';
import { Timestamp } from '../clock';
import { useAction, valuesOf } from '../form';
import { useHasRole } from '../layout-context';
import { Section } from '../section';

const KINDS: Record<TimelineEvent['kind'], string> = {
  deploy: 'font-medium text-ink',
  limit: 'text-link',
  circuit: 'text-warn',
  override: 'font-medium text-warn',
  alert: 'text-bad',
  silence: 'text-soft',
  note: 'font-medium text-ink',
};

function NoteForm({ alertId }: { alertId: string }): ReactNode {
  const { run, busy, error } = useAction();
  return (
    <form
      className="mt-auto flex flex-wrap gap-2 border-t border-line p-3"
      onSubmit={(event) => {
        event.preventDefault();
        const form = event.currentTarget;
        run(() =>
          request('POST', `/api/v1/alerts/${alertId}/notes`, valuesOf(form)).then(() => form.reset()),
        );
      }}
    >
      <input
        name="text"
        aria-label="Note"
        placeholder="What you found, or did"
        required
        pattern=".*\S.*"
        maxLength={2_000}
        autoComplete="off"
        className="control min-w-0 flex-1 placeholder:text-soft max-sm:text-base"
      />
      <button type="submit" aria-busy={busy} className="button">
        Add a note
      </button>
      {error}
    </form>
  );
}

export function Events({
  alertId,
  events,
}: {
  alertId: string;
  events: readonly TimelineEvent[];
}): ReactNode {
  return (
    <Section title="Timeline">
      <ol className="grid grid-cols-[auto_auto_1fr] items-baseline gap-x-3 gap-y-1.5 px-3 pt-1 pb-3">
        {events.map(({ at, kind, text }, index) => (
          <li key={index} className="col-span-full grid grid-cols-subgrid items-baseline">
            <Timestamp at={at} seconds className="text-right text-xs text-soft" />
            <span className={`text-xs capitalize ${KINDS[kind]}`}>{kind}</span>
            <span className="wrap-anywhere @max-[18rem]:col-span-full">{isolate(text)}</span>
          </li>
        ))}
      </ol>
      {useHasRole('responder') && <NoteForm alertId={alertId} />}
    </Section>
  );
}
