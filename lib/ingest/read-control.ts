import { ATTR, EVENT } from '../../protocol/conventions';
import { HAND_CIRCUITS, MAX_OVERRIDE_MS, OVERRIDE_ACTIONS } from '../../protocol/overrides';
import { hexId } from '../model/ids';
import type { ReportedControl } from '../store/db/instance-schema';
import type { OtlpSpan } from './otlp/span';
import { milliseconds, nameOrOther, oneOf, text } from './values';

const MAX_LISTED = 200;

/** What a heartbeat says about overrides. A process that states no bounds obeys none. */
export function readControl({ events }: OtlpSpan): ReportedControl | null {
  const named = (name: string): OtlpSpan['events'] =>
    events.filter((event) => event.name === name).slice(0, MAX_LISTED);
  const bounds = named(EVENT.bounds).map(({ attributes }) => ({
    tool: nameOrOther(attributes, ATTR.tool),
    allow: OVERRIDE_ACTIONS.filter((action) => text(attributes, ATTR.controlAllow).includes(action)),
    minTimeoutMs: milliseconds(attributes, ATTR.controlMinMs) ?? 1,
    maxTimeoutMs: milliseconds(attributes, ATTR.controlMaxMs) ?? MAX_OVERRIDE_MS,
  }));
  if (bounds.length === 0) return null;
  const overrides = named(EVENT.override).flatMap(({ attributes }) => {
    const id = hexId(text(attributes, ATTR.overrideId), 32);
    const timeoutMs = milliseconds(attributes, ATTR.limitMs) ?? undefined;
    return id ? { id, timeoutMs, circuit: oneOf(attributes, ATTR.circuitState, HAND_CIRCUITS) } : [];
  });
  return { bounds, overrides };
}
