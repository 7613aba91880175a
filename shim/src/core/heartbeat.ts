import type { Attributes } from '@opentelemetry/api';
import { ATTR } from '../../../protocol/conventions.js';
import type { Circuit } from './breaker.js';
import type { Call } from './call.js';
import { shortName } from './call-span.js';

export const LONG_CALL_MS = 1_000;
const BUSY_INTERVAL_MS = 1_000;
const IDLE_INTERVAL_MS = 15_000;
const IDLE_STDIO_INTERVAL_MS = 60_000;
const MIN_SPACING_MS = 250;

export function heartbeatInterval(busy: boolean, stdio: boolean): number {
  if (busy) return BUSY_INTERVAL_MS;
  return stdio ? IDLE_STDIO_INTERVAL_MS : IDLE_INTERVAL_MS;
}

export interface HeartbeatState {
  lastAt: number;
  intervalMs: number;
  changed: boolean;
  /** When the oldest call began that the last heartbeat did not list. */
  oldestUnlistedAt: number | undefined;
}

export function nextHeartbeatAt({ lastAt, intervalMs, changed, oldestUnlistedAt }: HeartbeatState): number {
  const due = changed ? lastAt : Math.min(lastAt + intervalMs, (oldestUnlistedAt ?? Infinity) + LONG_CALL_MS);
  return Math.max(due, lastAt + MIN_SPACING_MS);
}

/** Times are ages, not instants, so that they hold on a dashboard whose clock differs. */
export function runningAttributes(call: Call, now: number): Attributes {
  const { latest } = call.progress;
  return {
    ...call.span.ids,
    ...call.span.identity,
    [ATTR.tool]: shortName(call.request.tool),
    [ATTR.elapsedMs]: now - call.startedAt,
    [ATTR.outcome]: call.ending?.outcome,
    ...call.span.progressAttributes(latest),
    [ATTR.progressAgeMs]: latest && now - latest.at,
  };
}

export function circuitAttributes(tool: string, circuit: Circuit, now: number): Attributes {
  return {
    [ATTR.tool]: shortName(tool),
    [ATTR.circuitState]: circuit.state,
    [ATTR.circuitCause]: circuit.state === 'closed' ? undefined : circuit.cause,
    [ATTR.probeInMs]: circuit.state === 'open' ? Math.max(0, circuit.probeAt - now) : undefined,
  };
}
