'use client';

import { type ReactNode, useState } from 'react';
import type { Fleet, FleetServer } from '@/lib/views/fleet/list-servers';
import { useLive } from '../api';
import { Link, ServerLink } from '../links';
import { Shell } from '../shell';
import { ConnectPanel } from './connect-panel';

const keyOf = ({ name, environment }: FleetServer): string => JSON.stringify([name, environment]);

export function ConnectView({ initial }: { initial: Fleet }): ReactNode {
  const live = useLive('/api/v1/servers', initial);
  const [known] = useState(() => new Set(initial.servers.map(keyOf)));
  const added = live.data.servers.filter((server) => !known.has(keyOf(server)));
  return (
    <Shell feeds={[live]} section="servers">
      <ConnectPanel title="Connect a server or an agent">
        <output className="flex flex-wrap gap-x-2 rounded-md bg-hover p-3 wrap-anywhere">
          {added.length > 0 ? (
            <>
              Connected:
              {added.map((server) => (
                <ServerLink
                  key={keyOf(server)}
                  of={{ server: server.name, environment: server.environment }}
                  className="link"
                />
              ))}
            </>
          ) : (
            <span>
              A new server is named here within seconds of its first call. If it is not,{' '}
              <Link href="/status" className="link">
                see which spans have arrived
              </Link>
              .
            </span>
          )}
        </output>
      </ConnectPanel>
    </Shell>
  );
}
