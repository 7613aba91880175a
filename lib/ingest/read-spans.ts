import { ATTR, FORMAT_VERSION, ROLE, TOOL_CALL } from '../../shim/src/conventions';
import { scrub } from '../../shim/src/scrub';
import { KEEP } from '../db/retention';
import { LIMITS } from '../limits';
import { type Decoded, KIND, type OtlpSpan } from '../otlp/span';
import { DAY, HOUR } from '../time';
import { classify } from './classify';
import { cleanEnvironment, cleanName, OTHER } from './names';
import { instanceOf, readCircuit, readHeartbeat } from './read-heartbeat';
import { readJob, readJobId } from './read-job';
import { Rejection } from './rejections';
import type { Batch, Origin, Signal, SpanFacts, Subject } from './signal';
import { clientName, count, hexId, label, milliseconds, nameOrOther, prose, text } from './values';

const MAX_CLOCK_AHEAD = HOUR;
const TRANSPORTS: Record<string, string> = { pipe: 'stdio', tcp: 'http', quic: 'http' };

type Timing = Pick<SpanFacts, 'traceId' | 'spanId' | 'parentId' | 'endedAt' | 'durationMs'>;

function timingOf(span: OtlpSpan, now: number): Timing {
  const traceId = hexId(span.traceId, 32);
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
  // A clock that runs ahead must not hide a call from "the last hour".
  return { traceId, spanId, parentId: hexId(span.parentId, 16), endedAt: Math.min(endedAt, now), durationMs };
}

function originOf({ attributes, resource }: OtlpSpan, at: number): Origin {
  const name = cleanName(text(attributes, ATTR.serverName).trim() || text(resource, ATTR.serviceName));
  const environment = cleanEnvironment(
    text(resource, ATTR.environment) || text(resource, 'deployment.environment'),
  );
  if (name === undefined || environment === undefined) {
    throw new Rejection(
      `the name of a server or an environment may have at most ${LIMITS.nameLength} characters`,
    );
  }
  return {
    // OpenTelemetry's own name for a service that gave none.
    name: name || 'unknown_service',
    environment,
    version: label(attributes, ATTR.serverVersion) ?? label(resource, ATTR.serviceVersion),
    synthetic: resource.get(ATTR.synthetic) === true,
    at,
  };
}

function subjectOf({ attributes }: OtlpSpan): Subject {
  const method = nameOrOther(attributes, ATTR.method);
  const registered = attributes.get(ATTR.registered) === true;
  if (attributes.get(ATTR.role) === ROLE.inputRequired) {
    return { kind: 'method', name: `${method} (input required)`, registered, declares: false };
  }
  if (method !== TOOL_CALL) {
    return { kind: 'method', name: method === '_OTHER' ? OTHER : method, registered, declares: false };
  }
  const declares = attributes.has(ATTR.outcome) || attributes.has(ATTR.limitMs);
  return { kind: 'tool', name: nameOrOther(attributes, ATTR.tool), registered, declares };
}

/** Exception text only. The status message of a `tool_error` from elsewhere can be the tool's result. */
function errorOf({ attributes, events, statusMessage }: OtlpSpan): string | null {
  const exception = events.find((event) => event.name === 'exception');
  if (exception) return prose(exception.attributes, 'exception.message');
  const mayBeResult = attributes.get(ATTR.errorType) === 'tool_error' && !attributes.has(ATTR.outcome);
  return mayBeResult ? null : scrub(statusMessage) || null;
}

function factsOf(span: OtlpSpan, timing: Timing, role: SpanFacts['role']): SpanFacts {
  const { attributes, resource } = span;
  const { outcome, unexplained } = classify(span);
  const network = text(attributes, ATTR.networkTransport);
  return {
    ...timing,
    role,
    outcome,
    unexplained,
    toolCall: false,
    wait: attributes.get(ATTR.wait) === true,
    limitMs: milliseconds(attributes, ATTR.limitMs) || null,
    firstProgressMs: milliseconds(attributes, ATTR.firstProgressMs),
    instance: label(resource, ATTR.instance),
    version: null,
    transport:
      label(attributes, ATTR.transport) ?? (Object.hasOwn(TRANSPORTS, network) ? TRANSPORTS[network]! : null),
    client:
      role === 'client' ? clientName(resource, ATTR.serviceName) : clientName(attributes, ATTR.clientName),
    error: outcome === 'ok' ? null : errorOf(span),
  };
}

function readRequest(span: OtlpSpan, now: number): Signal | undefined {
  const method = text(span.attributes, ATTR.method).trim();
  if (!method || method.startsWith('notifications/')) return undefined;
  if (span.kind === KIND.client && method === TOOL_CALL) {
    return { type: 'partner', span: factsOf(span, timingOf(span, now), 'client') };
  }
  if (span.kind !== KIND.server) return undefined;
  const timing = timingOf(span, now);
  const origin = originOf(span, timing.endedAt);
  const subject = subjectOf(span);
  const facts = {
    ...factsOf(span, timing, 'server'),
    toolCall: subject.kind === 'tool',
    version: origin.version,
  };
  return {
    type: 'request',
    origin,
    subject,
    span: facts,
    job: readJob(span, timing, { ...facts, tool: subject.name }),
  };
}

function readSpan(span: OtlpSpan, now: number): Signal | undefined {
  if (count(span.resource, ATTR.format) > FORMAT_VERSION) {
    throw new Rejection('the span is in a newer format than this Tailwatch reads: upgrade Tailwatch');
  }
  switch (span.attributes.get(ATTR.role)) {
    case ROLE.duplicate:
      return undefined;
    case ROLE.followUp: {
      const timing = timingOf(span, now);
      if (!timing.parentId) throw new Rejection("a follow-up's parent must be the call's span");
      return {
        type: 'partner',
        span: factsOf(span, { ...timing, spanId: timing.parentId, parentId: null }, 'follow_up'),
      };
    }
    case ROLE.heartbeat: {
      const origin = originOf(span, timingOf(span, now).endedAt);
      return { type: 'heartbeat', origin, beat: readHeartbeat(span, origin, now) };
    }
    case ROLE.job: {
      const timing = timingOf(span, now);
      if (!readJobId(span.attributes))
        throw new Rejection(`a job's span needs ${ATTR.jobId}, of 32 hex digits`);
      const job = readJob(span, timing);
      return job && { type: 'job', origin: originOf(span, timing.endedAt), job };
    }
    case ROLE.circuitChange: {
      const { spanId, endedAt: at } = timingOf(span, now);
      const circuit = readCircuit(span.attributes);
      if (!circuit) throw new Rejection(`a circuit change needs ${ATTR.circuitState}`);
      const { tool, state, cause } = circuit;
      const change = { spanId, at, instance: instanceOf(span), tool, state, cause };
      return { type: 'circuit', origin: originOf(span, at), change };
    }
    default:
      return readRequest(span, now);
  }
}

/** Takes from spans the few attributes that Tailwatch stores. Payloads, like everything else, end here. */
export function readSpans(spans: Decoded, now: number): Batch {
  const batch: Batch = { signals: [], ignored: 0, rejections: [] };
  for (const span of spans) {
    try {
      if (!span) throw new Rejection('the span cannot be decoded');
      const signal = readSpan(span, now);
      if (signal) batch.signals.push(signal);
      else batch.ignored++;
    } catch (error) {
      if (!(error instanceof Rejection)) throw error;
      batch.rejections.push(error.reason);
    }
  }
  return batch;
}
