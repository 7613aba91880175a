'use client';

import type { ReactNode } from 'react';
import type { Audit } from '@/lib/store/access/audit';
import { SLOW_POLL_MS, useLive } from '../api';
import { Timestamp } from '../clock';
import { Button, FilterBox, ShowMore } from '../controls';
import { Link } from '../links';
import { EmptyState, Panel } from '../section';
import { Shell } from '../shell';
import { Table, textColumn } from '../table';
import { useFilterText, useUrl } from '../use-url';

const COLUMNS = [
  textColumn('When', 'lg:w-36'),
  textColumn('Who', 'lg:w-60'),
  textColumn('Action', 'lg:w-44'),
  textColumn('What'),
];

function Subject({ action, subject }: Audit['entries'][number]): ReactNode {
  const [, words, alertId] = (action.startsWith('alert.') && /^(.*) \(([\da-f]{32})\)$/.exec(subject)) || [];
  if (!alertId) return subject;
  return (
    <Link href={`/alerts/${alertId}`} className="link">
      {words}
    </Link>
  );
}

export function AuditView({ initial }: { initial: Audit }): ReactNode {
  const url = useUrl();
  const [typed, setTyped] = useFilterText();
  const live = useLive(`/api/v1/audit${url.query(['q', 'before'])}`, initial, SLOW_POLL_MS);
  const { entries, next } = live.data;
  const filter = (text: string): void => {
    url.set({ before: undefined }, 'replace');
    setTyped(text);
  };
  return (
    <Shell feeds={[live]}>
      <div className="flex flex-wrap items-center gap-2">
        <h1 className="mr-auto text-lg font-semibold">Who changed what</h1>
        {url.get('before') && (
          <Button onClick={() => url.set({ before: undefined })}>Back to the newest</Button>
        )}
        <FilterBox
          label="Who, action or what"
          value={typed}
          onChange={filter}
          className="max-sm:w-full sm:w-64"
        />
      </div>
      <Panel aria-label="Audit entries" aria-busy={live.loading} className="dim-while-busy">
        {entries.length === 0 ? (
          <EmptyState>
            {typed ? `No ${next ? 'recent ' : ''}entry has these words.` : 'Nothing has been changed yet.'}
          </EmptyState>
        ) : (
          <Table columns={COLUMNS}>
            {entries.map((entry) => (
              <tr key={entry.id} className="relative">
                <td className="text-left text-soft corner">
                  <Timestamp at={entry.at} seconds />
                </td>
                <th
                  scope="row"
                  className="words font-medium max-lg:pr-28"
                  title={entry.identity ?? undefined}
                >
                  {entry.by}
                </th>
                <td className="words">
                  <code>{entry.action}</code>{' '}
                  {!entry.confirmed && <span className="tag text-warn">not confirmed</span>}
                </td>
                <td className="words">
                  <Subject {...entry} />
                </td>
              </tr>
            ))}
          </Table>
        )}
        {next && <ShowMore onClick={() => url.set({ before: next })}>Older entries</ShowMore>}
      </Panel>
    </Shell>
  );
}
