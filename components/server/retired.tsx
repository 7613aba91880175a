import type { ReactNode } from 'react';
import { plural } from '@/lib/model/format';
import type { Match } from '@/lib/views/fleet/search';
import { request, SLOW_POLL_MS, useLive } from '../api';
import { ActionButton } from '../form';
import { Link, serverApi, ServerLink, type ServerRef } from '../links';

export function RestoreButton({
  of,
  className = 'button',
}: {
  of: ServerRef;
  className?: string;
}): ReactNode {
  return (
    <ActionButton className={className} action={() => request('POST', serverApi(of, '/restore'))}>
      Restore
    </ActionButton>
  );
}

/** Stands beside a retired server's name on its own page. */
export function RetiredMark({ of }: { of: ServerRef }): ReactNode {
  return (
    <>
      <span className="tag">retired</span>
      <RestoreButton of={of} className="link py-1 text-xs" />
    </>
  );
}

/** Stands in for the fleet when it has servers, and all of them are retired. */
export function AllRetired({ count }: { count: number }): ReactNode {
  const { matches } = useLive<{ matches?: Match[] }>('/api/v1/search', {}, SLOW_POLL_MS).data;
  return (
    <section className="panel mx-auto mt-8 flex w-full max-w-xl flex-col gap-3 p-4 wrap-anywhere sm:p-6">
      <h1 className="text-lg font-semibold">Every server is retired</h1>
      <p>A retired server keeps its history, and comes back when it reports again.</p>
      <ul className="flex flex-col gap-2">
        {matches?.map((match) => (
          <li key={serverApi(match, '')} className="flex flex-wrap items-center gap-2">
            <ServerLink of={match} />
            <span className="tag mr-auto">{match.environment}</span>
            <RestoreButton of={match} />
          </li>
        ))}
      </ul>
      {matches && matches.length < count && (
        <Link href="/status" className="link self-start">
          See all {plural(count, 'retired server')}
        </Link>
      )}
      <Link href="/connect" className="link self-start">
        Connect a server or an agent
      </Link>
    </section>
  );
}
