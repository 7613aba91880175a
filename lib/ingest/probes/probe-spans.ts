/** Finds the spans that a probed server sends about its probes, which must count as nothing. */
import { ATTR, ROLE, TOOL_CALL } from '../../../protocol/conventions';
import { hasProbeMark, isProbeAt } from '../../../protocol/probe-mark';
import type { DialectMatch } from '../dialects';
import type { IngestItem } from '../item';
import type { OtlpSpan } from '../otlp/span';
import { originOf } from '../read-origin';
import { label, text } from '../values';

// Sentry has its own name for a request's id.
const REQUEST_IDS = [ATTR.requestId, 'mcp.request.id'];

export function isOfProbe(span: OtlpSpan, now: number): boolean {
  const { traceId, attributes } = span;
  const id = hasProbeMark(traceId)
    ? traceId
    : REQUEST_IDS.map((key) => text(attributes, key)).find(hasProbeMark);
  if (!id) return false;
  // A job that a probe began can go on for hours.
  if (attributes.get(ATTR.role) === ROLE.job) return true;
  // A span can arrive late, and a server's clock can be wrong, so either time will do.
  return isProbeAt(id, now) || isProbeAt(id, Number(span.startNanos / 1_000_000n));
}

/** The shim's heartbeats count a probe's tool call with the others, so its arrival is noted, or it would seem lost. */
export function readProbeCall(span: OtlpSpan, match: DialectMatch | undefined, now: number): IngestItem[] {
  const instance = label(span.resource, ATTR.instance);
  const isCounted = span.attributes.has(ATTR.outcome) && !span.attributes.has(ATTR.role);
  if (!instance || !isCounted || match?.method !== TOOL_CALL || match.side !== 'server') return [];
  const endedAt = Math.min(now, Number(span.endNanos / 1_000_000n));
  return [
    { type: 'probe', instance, origin: originOf(span, endedAt, { name: match.server, byCaller: false }) },
  ];
}
