import type { ReactNode } from 'react';
import { isolate } from '@/lib/model/direction';
import { formatAge } from '@/lib/model/format';
import type { CircuitChange } from '@/lib/store/live/circuit-history';
import { circuitName, describeCircuits } from '@/lib/store/live/circuit-words';
import type { ToolCircuits } from '@/lib/store/live/circuits';
import type { ServerDetail } from '@/lib/views/server/describe-server';
import { CIRCUIT_TEXT } from '../badges';
import { Timestamp } from '../clock';
import { Section } from '../section';

const VERBS: Record<CircuitChange['state'], string> = {
  open: 'opened',
  half_open: 'let a probe through',
  closed: 'closed',
};

function nextStep({ state, nextProbeAt }: ToolCircuits, now: string): string {
  if (state === 'half_open') return 'A probe is running.';
  if (state === 'unknown') return 'The instance has stopped reporting.';
  const wait = Date.parse(nextProbeAt ?? now) - Date.parse(now);
  return wait > 0
    ? `Next probe in ${formatAge(Math.ceil(wait / 1_000) * 1_000)}.`
    : 'The next call is a probe.';
}

export function OpenCircuits({ toolCircuits, now }: Pick<ServerDetail, 'toolCircuits' | 'now'>): ReactNode {
  const troubled = toolCircuits.filter((circuits) => circuits.state !== 'closed');
  if (troubled.length === 0) return null;
  return (
    <Section title="Open circuits">
      {troubled.map((circuits) => (
        <div key={circuitName(circuits)} className="px-3 py-1.5 wrap-anywhere">
          <span className="font-medium">{isolate(circuitName(circuits))}</span>{' '}
          <span className={CIRCUIT_TEXT[circuits.state]}>{isolate(describeCircuits(circuits))}</span>
          <p className="text-xs text-soft">
            {circuits.cause && `Cause: ${isolate(circuits.cause)}. `}
            <span className="text-ink">{nextStep(circuits, now)}</span>
          </p>
        </div>
      ))}
    </Section>
  );
}

export function CircuitHistory({
  toolCircuits,
  circuitHistory,
}: Pick<ServerDetail, 'toolCircuits' | 'circuitHistory'>): ReactNode {
  const closed = toolCircuits.filter(({ state }) => state === 'closed').length;
  const emptyText =
    toolCircuits.length > 0
      ? 'No circuit changed in this range.'
      : 'No breaker reports. The shim’s breaker option makes a failing tool fail fast.';
  return (
    <Section
      title="Circuits"
      aside={closed > 0 && `${closed} closed`}
      empty={circuitHistory.length === 0 && emptyText}
    >
      <ol
        aria-label="Circuit history"
        className="mt-1.5 max-h-52 overflow-y-auto border-t border-line px-3 py-1.5 text-xs"
      >
        {circuitHistory.map(({ at, instance, caller, tool, state, cause }) => (
          <li key={[at, instance, tool, state].join()} className="flex gap-3 py-1">
            <Timestamp at={at} seconds className="text-soft" />
            <span className="wrap-anywhere">
              {isolate(circuitName({ caller, tool }))}{' '}
              <span className={state === 'open' ? CIRCUIT_TEXT.open : undefined}>{VERBS[state]}</span>
              {state === 'open' && cause && `: ${isolate(cause)}`}{' '}
              <span className="text-soft">on {instance}</span>
            </span>
          </li>
        ))}
      </ol>
    </Section>
  );
}
