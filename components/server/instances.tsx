import type { ReactNode } from 'react';
import { formatAge, plural } from '@/lib/model/format';
import type { Instance, ServerDetail } from '@/lib/views/server/describe-server';
import { Badge, StatusBadge } from '../badges';
import { Section } from '../section';

function Row({ instance, now }: { instance: Instance; now: string }): ReactNode {
  const { phase, version, transport, ephemeral, spansDropped, callsReported, lastHeartbeatAt } = instance;
  const facts = [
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

export function Instances({ instances, liveInstances, now }: ServerDetail): ReactNode {
  return (
    <Section
      title="Instances"
      aside={instances.length > 0 && `${liveInstances} up`}
      empty={instances.length === 0 && NO_INSTANCE}
    >
      <ul className="max-h-64 overflow-y-auto">
        {instances.map((instance) => (
          <Row key={instance.instance} instance={instance} now={now} />
        ))}
      </ul>
    </Section>
  );
}
