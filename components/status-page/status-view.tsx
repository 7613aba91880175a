'use client';

import type { ReactNode } from 'react';
import { formatBytes, formatCount, plural } from '@/lib/model/format';
import type { SystemStatus } from '@/lib/views/status/describe-status';
import { request, useLive } from '../api';
import { Timestamp, useInBrowser } from '../clock';
import { Duration, Stat } from '../figures';
import { ActionButton } from '../form';
import { ServerLink } from '../links';
import { Section } from '../section';
import { RestoreButton } from '../server/retired';
import { Shell } from '../shell';
import { SourcesTable } from './sources-table';

type ListProps = { title: string; none: string; children: ReactNode[] };

function ListSection({ title, none, children }: ListProps): ReactNode {
  return (
    <Section title={title} empty={children.length === 0 && none}>
      <ul className="*:flex *:flex-wrap *:items-center *:justify-between *:gap-2 *:border-t *:border-line *:px-3 *:py-2 *:wrap-anywhere *:first:border-t-0">
        {children}
      </ul>
    </Section>
  );
}

function TaggedServer({ name, environment }: { name: string; environment: string }): ReactNode {
  return (
    <>
      <ServerLink of={{ server: name, environment }} className="link" />{' '}
      <span className="tag">{environment}</span>
    </>
  );
}

function grpcNote({ port, problem }: SystemStatus['grpc']): string {
  if (problem) return `Its ${problem}. Restart with another --grpc-port`;
  return port ? 'On the same host, without TLS' : 'Turn it on with --grpc-port';
}

const SOON_DAYS = 7;

function DiskStat({
  retentionDays,
  freeBytes,
  bytesPerDay,
  peakBytes,
  daysLeft,
}: SystemStatus['disk']): ReactNode {
  const facts = [
    bytesPerDay === null ? 'A forecast takes an hour of data' : `${formatBytes(bytesPerDay)} a day`,
    `calls are kept for ${retentionDays} days`,
    freeBytes === null
      ? 'set TAILWATCH_DISK_SIZE to see how long it lasts'
      : `${formatBytes(freeBytes)} free`,
    daysLeft !== null && 'lower TAILWATCH_RETENTION, or add room',
  ];
  return (
    <Stat label="Disk" note={facts.filter(Boolean).join('; ')}>
      {daysLeft !== null ? (
        <span className={daysLeft < SOON_DAYS ? 'text-bad' : 'text-warn'}>
          Full in {daysLeft < 1 ? 'under a day' : plural(Math.floor(daysLeft), 'day')}
        </span>
      ) : peakBytes === null ? (
        'No forecast yet'
      ) : (
        `Levels off at ${formatBytes(peakBytes)}`
      )}
    </Stat>
  );
}

export function StatusView({ initial }: { initial: SystemStatus }): ReactNode {
  const live = useLive('/api/v1/status', initial, 2_000);
  const { sources, shortfalls, aliases, retired, ingest, grpc, database, disk } = live.data;
  const origin = useInBrowser() ? location.origin : '';
  return (
    <Shell feeds={[live]} section="status">
      <div>
        <h1 className="text-lg font-semibold">Why is my server not here?</h1>
        <p className="mt-1 max-w-4xl wrap-anywhere text-soft">
          Look for its service below. If it is missing, nothing has arrived: it must export OTLP over HTTP to{' '}
          <code className="text-ink">{origin}/v1/traces</code>
          {grpc.port ? ` or over gRPC to port ${grpc.port}` : ''}, and a stdio server gets only the variables
          that its host’s configuration names.
        </p>
      </div>
      <section aria-label="Tailwatch itself" className="panel">
        <dl className="grid gap-3 p-3 @max-[18rem]:grid-cols-1! sm:grid-cols-2 lg:grid-cols-5">
          <Stat label="Ingest lag" note="The longest from arrival to commit, in the last minute">
            <Duration ms={ingest.worstMs} />
          </Stat>
          <Stat label="Waiting" note="Not yet committed">
            {plural(ingest.queuedSpans, 'span')}
          </Stat>
          <Stat label="OTLP over gRPC" note={grpcNote(grpc)}>
            {grpc.problem ? (
              <span className="text-warn">Not received</span>
            ) : grpc.port ? (
              `Port ${grpc.port}`
            ) : (
              'Off'
            )}
          </Stat>
          <Stat label="Database" note={database.description}>
            {formatBytes(database.bytes)}
          </Stat>
          <DiskStat {...disk} />
        </dl>
      </section>
      <SourcesTable sources={sources} />
      <ListSection
        title="Calls that never arrived"
        none="No shim has dropped spans, and none are missing on the way."
      >
        {shortfalls.map(({ server, environment, instance, reported, dropped, missing }) => (
          <li key={[environment, server, instance].join('\n')}>
            <span>
              <TaggedServer name={server} environment={environment} />{' '}
              <span className="text-xs text-soft">{instance}</span>
            </span>
            <span className="text-warn">
              {dropped > 0 && `The shim dropped ${plural(dropped, 'span')} that it could not deliver. `}
              {missing > 0 &&
                `${formatCount(missing)} of ${plural(reported, 'call')} went missing on the way: does a collector sample them?`}
            </span>
          </li>
        ))}
      </ListSection>
      <ListSection title="Aliases" none="No name is an alias. A server’s page can merge it into another.">
        {aliases.map(({ id, name, environment, into }) => (
          <li key={id}>
            <span>
              {name} <span className="tag">{environment}</span> counts as <TaggedServer {...into} />
            </span>
            <ActionButton action={() => request('DELETE', `/api/v1/aliases/${id}`)}>
              Separate from now on
            </ActionButton>
          </li>
        ))}
      </ListSection>
      <ListSection title="Retired servers" none="No server is retired.">
        {retired.map(({ name, environment, retiredAt }) => (
          <li key={`${environment}\n${name}`}>
            <span>
              <TaggedServer name={name} environment={environment} /> since <Timestamp at={retiredAt} />
            </span>
            <RestoreButton of={{ server: name, environment }} />
          </li>
        ))}
      </ListSection>
    </Shell>
  );
}
