/** Reads when a span ended, and which server it is about. */
import { ATTR } from '../../protocol/conventions';
import { followLink } from '../../protocol/trace-link';
import { hexId } from '../model/ids';
import { LIMITS } from '../model/limits';
import { cleanEnvironment, cleanName } from '../model/names';
import { DAY, HOUR } from '../model/time';
import { KEEP } from '../store/db/retention';
import type { Origin } from './item';
import type { Attributes, OtlpSpan } from './otlp/span';
import { Rejection } from './rejections';
import type { Timing } from './span-row';
import { label, text } from './values';

const MAX_CLOCK_AHEAD = HOUR;
// A longer span would outweigh millions of calls in a mean, and stay in Prometheus's sum for good.
const MAX_DURATION = 7 * DAY;

export const environmentOf = (resource: Attributes): string | undefined =>
  cleanEnvironment(text(resource, ATTR.environment) || text(resource, 'deployment.environment'));

export function timingOf(span: OtlpSpan, now: number): Timing {
  const place = followLink(span.traceState, span.traceId, span.parentId);
  const traceId = hexId(place.traceId, 32);
  const spanId = hexId(span.spanId, 16);
  if (!traceId) throw new Rejection('the trace id must be 16 bytes (32 hex digits in JSON), not all zero');
  if (!spanId) throw new Rejection('the span id must be 8 bytes (16 hex digits in JSON), not all zero');
  if (span.startNanos <= 0n || span.endNanos <= 0n)
    throw new Rejection('the start or the end time is missing');
  if (span.endNanos < span.startNanos) throw new Rejection('the span ends before it starts');
  const endedAt = Number(span.endNanos / 1_000_000n);
  if (endedAt > now + MAX_CLOCK_AHEAD)
    throw new Rejection("the span ends over an hour from now: check the sender's clock");
  if (endedAt < now - KEEP.days) {
    throw new Rejection(`the span ended over ${KEEP.days / DAY} days ago: times must be in nanoseconds`);
  }
  const durationMs = Number(span.endNanos - span.startNanos) / 1e6;
  if (durationMs > MAX_DURATION)
    throw new Rejection(
      `the span lasts over ${MAX_DURATION / DAY} days: its start must be in nanoseconds too`,
    );
  // A clock that runs ahead must not hide a call from "the last hour".
  return {
    traceId,
    spanId,
    parentId: hexId(place.parentId, 16),
    endedAt: Math.min(endedAt, now),
    durationMs,
  };
}

/** `server` is what the span's dialect says of the server. A caller's resource describes only the caller. */
export function originOf(
  { attributes, resource, clockBehindMs }: OtlpSpan,
  at: number,
  server: { name: string | undefined; byCaller: boolean; hasOwnVersion?: boolean },
): Origin {
  const name = cleanName(server.name || text(resource, ATTR.serviceName));
  const environment = environmentOf(resource);
  if (name === undefined || environment === undefined) {
    throw new Rejection(
      `the name of a server or an environment may have at most ${LIMITS.nameLength} characters`,
    );
  }
  return {
    // This is OpenTelemetry's own name for a service that gave none.
    name: name || 'unknown_service',
    environment,
    version:
      label(attributes, ATTR.serverVersion) ??
      label(attributes, 'mcp.server.version') ??
      (server.byCaller || server.hasOwnVersion ? null : label(resource, ATTR.serviceVersion)),
    byCaller: server.byCaller,
    synthetic: resource.get(ATTR.synthetic) === true,
    at,
    clockBehindMs: server.byCaller ? undefined : clockBehindMs,
  };
}
