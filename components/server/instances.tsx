import { type ReactNode, useState } from 'react';
import { formatAge, formatCount, plural } from '@/lib/model/format';
import { LIMITS } from '@/lib/model/limits';
import { PLACE_KEYS } from '@/lib/model/place';
import type { ServerDetail } from '@/lib/views/server/describe-server';
import type { Instance, InstanceList } from '@/lib/views/server/list-instances';
import { SLOW_POLL_MS, useLive } from '../api';
import { Badge, StatusBadge } from '../badges';
import { Button, FilterBox } from '../controls';
import { serverApi } from '../links';
import { Section } from '../section';

function Row({ instance, now }: { instance: Instance; now: string }): ReactNode {
  const { phase, version, transport, ephemeral, spansDropped, callsReported, lastHeartbeatAt } = instance;
  const facts = [
    ...PLACE_KEYS.map((key) => instance[key] && `${key} ${instance[key]}`),
    version && `version ${version}`,
    transport,
    ephemeral && 'serverless',
    plural(callsReported, 'call'),
  ];
  return (
    <li className="list-row py-2">
      <div className="flex flex-wrap items-center gap-x-2">
        <span className="wrap-anywhere">{instance.instance}</span>
        {phase === 'silent' && <StatusBadge kind="silent" />}
        {phase === 'stopping' && <span className="tag">stopping</span>}
        {spansDropped > 0 && <Badge tone="warn">{plural(spansDropped, 'span')} dropped</Badge>}
      </div>
      <p className="text-xs wrap-anywhere text-soft">
        {facts.filter(Boolean).join(' · ')} · heartbeat{' '}
        {formatAge(Date.parse(now) - Date.parse(lastHeartbeatAt))} ago
      </p>
    </li>
  );
}

const NO_INSTANCE =
  'No instance is sending heartbeats. Either none is running, or these spans do not come from the shim.';

function Rows({ instances, now }: Omit<InstanceList, 'count'>): ReactNode {
  return (
    <ul className="max-h-64 overflow-y-auto">
      {instances.map((instance) => (
        <Row key={instance.instance} instance={instance} now={now} />
      ))}
    </ul>
  );
}

/** A stdio server has an instance for each of its users, so these can be searched and paged. */
function ManyInstances({ detail, all }: { detail: ServerDetail; all: number }): ReactNode {
  const [{ q, page }, setPlace] = useState({ q: '', page: 1 });
  const { name: server, environment, instances, now } = detail;
  const url = serverApi({ server, environment }, '/instances', { q: q.trim(), page: String(page) });
  const { data } = useLive<InstanceList>(url, { instances, count: all, now }, SLOW_POLL_MS);
  const pageSize = LIMITS.instancesListed;
  const [first, last] = [(page - 1) * pageSize + 1, Math.min(data.count, page * pageSize)];
  return (
    <>
      <div className="flex flex-wrap items-center gap-2 px-3 pb-2">
        <FilterBox
          label="Find an instance"
          value={q}
          onChange={(text) => setPlace({ q: text, page: 1 })}
          className="mr-auto"
        />
        <span className="text-xs text-soft tabular-nums">
          {first > last ? 'None' : `${formatCount(first)} to ${formatCount(last)}`} of{' '}
          {formatCount(data.count)}
        </span>
        <Button disabled={page === 1} onClick={() => setPlace({ q, page: page - 1 })}>
          Previous
        </Button>
        <Button disabled={last >= data.count} onClick={() => setPlace({ q, page: page + 1 })}>
          Next
        </Button>
      </div>
      <Rows {...data} />
    </>
  );
}

const SHOWN_VERSIONS = 4;

export function Instances(detail: ServerDetail): ReactNode {
  const { instances, liveInstances, instancesByVersion: versions } = detail;
  const silent = versions.reduce((sum, one) => sum + one.silent, 0);
  const others = versions.slice(SHOWN_VERSIONS).reduce((sum, { live }) => sum + live, 0);
  const shares = [
    ...versions
      .slice(0, SHOWN_VERSIONS)
      .map(({ version, live }) => live > 0 && `${formatCount(live)} on ${version ?? 'no version'}`),
    others > 0 && `${formatCount(others)} on others`,
  ].filter(Boolean);
  return (
    <Section
      title="Instances"
      aside={
        instances.length > 0 &&
        `${formatCount(liveInstances)} up${silent > 0 ? `, ${formatCount(silent)} silent` : ''}`
      }
      empty={instances.length === 0 && NO_INSTANCE}
    >
      {shares.length > 1 && <p className="px-3 pb-2 text-xs wrap-anywhere text-soft">{shares.join(' · ')}</p>}
      {liveInstances + silent > instances.length && instances.length >= LIMITS.instancesListed ? (
        <ManyInstances detail={detail} all={liveInstances + silent} />
      ) : (
        <Rows {...detail} />
      )}
    </Section>
  );
}
