'use client';

import Link from 'next/link';
import type { ReactNode } from 'react';
import { formatBytes, formatCount, plural } from '@/lib/model/format';
import type { SystemStatus } from '@/lib/views/status/describe-status';
import { Moment, useInBrowser } from '../clock';
import { Duration } from '../figures';
import { Action, request } from '../form';
import { serverAction, serverHref } from '../links';
import { Section } from '../section';
import { Shell } from '../shell';
import { useLive } from '../use-live';
import { SourcesTable } from './sources-table';

function Lines({ title, none, children }: { title: string; none: string; children: ReactNode[] }): ReactNode {
  return (
    <Section title={title}>
      {children.length === 0 && <p className="px-3 pt-1 pb-3 text-soft">{none}</p>}
      <ul className="*:flex *:flex-wrap *:items-center *:justify-between *:gap-2 *:border-t *:border-line *:px-3 *:py-2 *:wrap-anywhere *:first:border-t-0">
        {children}
      </ul>
    </Section>
  );
}

function ServerLink({ name, environment }: { name: string; environment: string }): ReactNode {
  return (
    <>
      <Link href={serverHref({ server: name, environment })} prefetch={false} className="link">
        {name}
      </Link>{' '}
      <span className="tag">{environment}</span>
    </>
  );
}

export function StatusView({ initial }: { initial: SystemStatus }): ReactNode {
  const live = useLive('/api/v1/status', initial, 2_000);
  const { sources, shortfalls, aliases, retired, ingest, database } = live.data;
  const origin = useInBrowser() ? location.origin : '';
  const figures = {
    'Ingest lag': [
      <Duration key="lag" ms={ingest.worstMs} />,
      'The longest from arrival to commit, in the last minute',
    ],
    Waiting: [plural(ingest.queuedSpans, 'span'), 'Not yet committed'],
    Database: [formatBytes(database.bytes), database.description],
  };
  return (
    <Shell feeds={[live]} section="status">
      <div>
        <h1 className="text-lg font-semibold">Why is my server not here?</h1>
        <p className="mt-1 max-w-4xl wrap-anywhere text-soft">
          Look for its service below. If it is missing, nothing has arrived: it must export OTLP over HTTP,
          not gRPC, to <code className="text-[13px] text-ink">{origin}/v1/traces</code>, and a stdio server
          gets only the variables that its host’s configuration names.
        </p>
      </div>
      <section aria-label="Tailwatch itself" className="panel">
        <dl className="grid gap-3 p-3 sm:grid-cols-3">
          {Object.entries(figures).map(([label, [value, hint]]) => (
            <div key={label}>
              <dt className="text-xs text-soft">{label}</dt>
              <dd className="font-medium tabular-nums sm:text-xl">{value}</dd>
              <dd className="text-xs wrap-anywhere text-soft">{hint}</dd>
            </div>
          ))}
        </dl>
      </section>
      <SourcesTable sources={sources} />
      <Lines
        title="Calls that never arrived"
        none="No shim has dropped spans, and none are missing on the way."
      >
        {shortfalls.map(({ server, environment, instance, reported, dropped, missing }) => (
          <li key={[environment, server, instance].join('\n')}>
            <span>
              <ServerLink name={server} environment={environment} />{' '}
              <span className="text-xs text-soft">{instance}</span>
            </span>
            <span className="text-warn">
              {dropped > 0 && `The shim dropped ${plural(dropped, 'span')} that it could not deliver. `}
              {missing > 0 &&
                `${formatCount(missing)} of ${plural(reported, 'call')} went missing on the way: does a collector sample them?`}
            </span>
          </li>
        ))}
      </Lines>
      <div className="grid gap-4 lg:grid-cols-2">
        <Lines title="Aliases" none="No name is an alias. A server’s page can merge it into another.">
          {aliases.map(({ id, name, environment, into }) => (
            <li key={id}>
              <span>
                {name} <span className="tag">{environment}</span> counts as <ServerLink {...into} />
              </span>
              <Action work={() => request('DELETE', `/api/v1/aliases/${id}`)}>Separate from now on</Action>
            </li>
          ))}
        </Lines>
        <Lines title="Retired servers" none="No server is retired.">
          {retired.map(({ name, environment, retiredAt }) => (
            <li key={`${environment}\n${name}`}>
              <span>
                <ServerLink name={name} environment={environment} /> since <Moment at={retiredAt} />
              </span>
              <Action work={() => request('POST', serverAction({ server: name, environment }, 'restore'))}>
                Restore
              </Action>
            </li>
          ))}
        </Lines>
      </div>
    </Shell>
  );
}
