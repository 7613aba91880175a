import type { ReactNode } from 'react';
import { formatAge, plural } from '@/lib/model/format';
import type { Instance, ServerDetail } from '@/lib/views/server/describe-server';
import { Nothing, Section } from '../section';
import { Badge, StatusBadge } from '../status';

function Row({ instance, now }: { instance: Instance; now: string }): ReactNode {
  const { phase, version, transport, ephemeral, spansDropped, callsReported, lastHeartbeatAt } = instance;
  const facts = [
    version && `version ${version}`,
    transport,
    ephemeral && 'serverless',
    plural(callsReported, 'call'),
  ];
  return (
    <li className="border-t border-line px-3 py-2 first:border-t-0">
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

export function Instances({
  detail: { instances, liveInstances, now },
}: {
  detail: ServerDetail;
}): ReactNode {
  return (
    <Section title="Instances" aside={instances.length > 0 && `${liveInstances} up`}>
      {instances.length === 0 ? (
        <Nothing>
          No instance is sending heartbeats. Either none is running, or these spans do not come from the shim.
        </Nothing>
      ) : (
        <ul className="max-h-64 overflow-y-auto">
          {instances.map((instance) => (
            <Row key={instance.instance} instance={instance} now={now} />
          ))}
        </ul>
      )}
    </Section>
  );
}
