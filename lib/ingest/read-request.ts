import { ATTR, CONNECT, type Outcome, ROLE, TOOL_CALL } from '../../protocol/conventions';
import { errorTypeOf } from '../model/foreign-error';
import { cleanName, OTHER, unnamedServer } from '../model/names';
import type { SpanDetails, SpanRow } from '../store/db/schema';
import { classify } from './classify';
import type { Reading } from './dialects';
import type { OtlpSpan } from './otlp/span';
import { readJob, readProgress } from './read-job';
import { originOf, type Timing, timingOf } from './read-origin';
import type { Signal, Subject } from './signal';
import { clientName, count, label, milliseconds, prose, text, withoutNulls } from './values';

const TRANSPORTS = new Map([
  ['pipe', 'stdio'],
  ['tcp', 'http'],
  ['quic', 'http'],
]);

function subjectOf(span: OtlpSpan, reading: Reading): Subject {
  const { attributes } = span;
  const method = cleanName(reading.method) || OTHER;
  const registered = reading.dialect.registered?.(span) ?? attributes.get(ATTR.registered) === true;
  if (attributes.get(ATTR.role) === ROLE.inputRequired)
    return { kind: 'method', name: `${method} (input required)`, registered };
  if (method !== TOOL_CALL) return { kind: 'method', name: method === '_OTHER' ? OTHER : method, registered };
  // A caller's deadline is its own, and not the tool's.
  const declares =
    reading.side === 'server' && (attributes.has(ATTR.outcome) || attributes.has(ATTR.limitMs));
  const declared = {
    budgetMs: milliseconds(attributes, ATTR.budgetMs) || null,
    auto: attributes.get(ATTR.auto) === true,
  };
  return {
    kind: 'tool',
    name: cleanName(reading.tool) || OTHER,
    registered,
    declared: declares ? declared : undefined,
  };
}

function detailsOf({ attributes }: OtlpSpan, outcome: Outcome): SpanDetails | null {
  if (outcome === 'ok' && !attributes.has(ATTR.progressCount)) return null;
  const { progress, total, message } = readProgress(attributes);
  return withoutNulls({
    requestId: prose(attributes, ATTR.requestId, 100),
    protocolVersion: label(attributes, ATTR.protocolVersion),
    clientVersion: clientName(attributes, ATTR.clientVersion),
    errorType: errorTypeOf(text(attributes, ATTR.errorType).trim()) || null,
    upstreamStatus: count(attributes, ATTR.upstreamStatus) || null,
    progressCount: count(attributes, ATTR.progressCount) || null,
    progress,
    total,
    message,
  });
}

/** One literal with every key: a copy by spreading is ten times as slow to make, and slower to read ever after. */
export function rowOf(span: OtlpSpan, timing: Timing, reading: Reading): SpanRow {
  const { attributes, resource } = span;
  const isClient = reading.side === 'client';
  const { outcome, unexplained, error } = classify(span, reading);
  return {
    traceId: timing.traceId,
    spanId: timing.spanId,
    parentId: timing.parentId,
    endedAt: timing.endedAt,
    durationMs: timing.durationMs,
    day: timing.endedAt,
    serverId: null,
    seriesId: null,
    traitsId: '',
    callOutcome: null,
    callAt: null,
    callMs: null,
    outcome,
    unexplained,
    error,
    role: isClient ? 'client' : 'server',
    layer: reading.dialect.layer ?? 'plain',
    blind: !isClient && reading.dialect.blind === true,
    named: !isClient || reading.server !== undefined,
    toolCall: false,
    atDeadline: false,
    details: detailsOf(span, outcome),
    wait: attributes.get(ATTR.wait) === true,
    limitMs: milliseconds(attributes, ATTR.limitMs) || null,
    firstProgressMs: milliseconds(attributes, ATTR.firstProgressMs),
    instance: label(resource, ATTR.instance),
    version: null,
    transport:
      label(attributes, ATTR.transport) ?? TRANSPORTS.get(text(attributes, ATTR.networkTransport)) ?? null,
    client:
      clientName(attributes, ATTR.clientName) ??
      (isClient ? clientName(resource, ATTR.serviceName) : clientName(attributes, 'mcp.client.name')),
  };
}

/** A string says why the span is of no use. */
export function readRequest(span: OtlpSpan, reading: Reading, now: number): Signal | string {
  const { method, side } = reading;
  if (method.startsWith('notifications/')) return 'it is a notification';
  if (!side) return 'its kind is neither SERVER nor CLIENT';
  if (side === 'client' && method !== TOOL_CALL && method !== CONNECT)
    return "it is a caller's span, and not of a tool call";

  const timing = timingOf(span, now);
  const row = rowOf(span, timing, reading);
  const server = row.named ? reading.server : unnamedServer(row.client);
  const origin = originOf(span, timing.endedAt, { name: server, byCaller: side === 'client' });
  const subject = subjectOf(span, reading);
  row.toolCall = subject.kind === 'tool';
  row.version = origin.version;
  const job = readJob(span, timing, row, subject.name);
  return { type: 'request', origin, subject, span: row, job, source: undefined };
}
