import { ATTR, CONNECT, type Outcome, ROLE, TOOL_CALL } from '../../protocol/conventions';
import { errorTypeOf } from '../model/foreign-error';
import { cleanName, OTHER, unnamedServer } from '../model/names';
import type { SpanDetails, SpanRow } from '../store/db/schema';
import { classify } from './classify';
import type { Reading } from './dialects';
import type { OtlpSpan } from './otlp/span';
import { readJob, readProgress } from './read-job';
import { originOf, timingOf } from './read-origin';
import type { Signal, Subject } from './signal';
import { newSpanRow, type Timing } from './span-row';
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

export function rowOf(span: OtlpSpan, timing: Timing, reading: Reading): SpanRow {
  const { attributes, resource } = span;
  const isClient = reading.side === 'client';
  const { outcome, unexplained, error } = classify(span, reading);
  const row = newSpanRow(timing, isClient ? 'client' : 'server', outcome);
  row.unexplained = unexplained;
  row.error = error;
  row.layer = reading.dialect.layer ?? 'plain';
  row.blind = !isClient && reading.dialect.blind === true;
  row.named = !isClient || reading.server !== undefined;
  row.details = detailsOf(span, outcome);
  row.wait = attributes.get(ATTR.wait) === true;
  row.limitMs = milliseconds(attributes, ATTR.limitMs) || null;
  row.firstProgressMs = milliseconds(attributes, ATTR.firstProgressMs);
  row.instance = label(resource, ATTR.instance);
  row.transport =
    label(attributes, ATTR.transport) ?? TRANSPORTS.get(text(attributes, ATTR.networkTransport)) ?? null;
  row.client =
    clientName(attributes, ATTR.clientName) ??
    (isClient ? clientName(resource, ATTR.serviceName) : clientName(attributes, 'mcp.client.name'));
  return row;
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
