import type { ReactNode } from 'react';
import type { Ownership } from '@/lib/alerts/servers/ownership';
import { Link, toQuery } from '../links';

/** An owner that leads to their servers, and a link to the runbook. It takes no room if there is neither. */
export function OwnerAndRunbook({ owner, runbook }: Ownership): ReactNode {
  return (
    <div className="flex flex-wrap items-baseline gap-x-3 wrap-anywhere empty:hidden">
      {owner && (
        <span>
          <span className="text-soft">Owner</span>{' '}
          <Link href={`/${toQuery({ owner })}`} className="name py-1 font-medium">
            {owner}
          </Link>
        </span>
      )}
      {runbook && (
        <a href={runbook} title={runbook} target="_blank" rel="noreferrer" className="link py-0.5">
          Runbook<span aria-hidden> ↗</span>
        </a>
      )}
    </div>
  );
}
