import {
  ATTR,
  CONNECT,
  HOST_METHODS,
  isTaskMethod,
  type Outcome,
  ROLE,
  TOOL_CALL,
} from '../../protocol/conventions';
import { PROBE_CLIENT } from '../../protocol/probe-mark';
import { errorTypeOf } from '../model/foreign-error';
import { hexId } from '../model/ids';
import { cleanName, OTHER, unnamedServer } from '../model/names';
import { blindSpotsFor } from '../model/visibility';
import { setBlindSpots } from '../store/calls/blind-spots';
import type { SpanDetails, SpanRow } from '../store/db/span-schema';
import type { Guard } from '../store/db/tuning-schema';
import { classify } from './classify';
import type { DialectMatch } from './dialects';
import type { IngestItem, Subject } from './item';
import type { OtlpSpan } from './otlp/span';
import { readJob, readProgress } from './read-job';
import { originOf, timingOf } from './read-origin';
import { placeOf } from './read-place';
import { readPauses } from './read-pauses';
import { HOST_ANSWERS } from './producers/dialect';
import { newSpanRow, type Timing } from './span-row';
import { clientName, count, label, milliseconds, scrubbedText, text, withoutNulls } from './values';

const TRANSPORTS = new Map([
  ['pipe', 'stdio'],
  ['tcp', 'http'],
  ['quic', 'http'],
]);

const hasUsualLimit = ({ attributes }: OtlpSpan): boolean =>
  !attributes.has(ATTR.overridden) && !attributes.has(ATTR.trial);

function subjectOf(span: OtlpSpan, match: DialectMatch): Subject {
  const { attributes } = span;
  const method = cleanName(match.method) || OTHER;
  const registered = match.dialect.registered?.(span) ?? attributes.get(ATTR.registered) === true;
  if (attributes.get(ATTR.role) === ROLE.inputRequired)
    return { kind: 'method', name: `${method} (input required)`, registered };
  if (method !== TOOL_CALL) return { kind: 'method', name: method === '_OTHER' ? OTHER : method, registered };
  // A caller's deadline is its own, and not the tool's.
  const declares =
    match.side === 'server' &&
    hasUsualLimit(span) &&
    (attributes.has(ATTR.outcome) || attributes.has(ATTR.limitMs));
  const declared = {
    budgetMs: milliseconds(attributes, ATTR.budgetMs) || null,
    auto: attributes.get(ATTR.auto) === true,
  };
  return {
    kind: 'tool',
    name: cleanName(match.tool) || OTHER,
    registered,
    declared: declares ? declared : undefined,
  };
}

function guardOf(span: OtlpSpan, { role, transport }: SpanRow, subject: Subject): Guard | undefined {
  const { attributes } = span;
  if (role === 'client')
    return subject.kind === 'tool' && attributes.has(ATTR.outcome) && hasUsualLimit(span)
      ? 'client'
      : undefined;
  if (!subject.declared) return undefined;
  // The wrapper's host is always on stdio, and the proxy's callers never are.
  return !attributes.has(ATTR.proxy) ? 'shim' : transport === 'stdio' ? 'wrapper' : 'proxy';
}

function detailsOf({ attributes }: OtlpSpan, outcome: Outcome, errorType: string): SpanDetails | null {
  const pauses = readPauses(attributes);
  const overridden = attributes.has(ATTR.overridden) || null;
  const trial = attributes.has(ATTR.trial) || null;
  if (outcome === 'ok' && !pauses && !overridden && !trial && !attributes.has(ATTR.progressCount))
    return null;
  const { progress, total, message } = readProgress(attributes);
  return withoutNulls({
    overridden,
    trial,
    requestId: scrubbedText(attributes, ATTR.requestId, 100),
    protocolVersion: label(attributes, ATTR.protocolVersion),
    clientVersion: clientName(attributes, ATTR.clientVersion),
    errorType: errorTypeOf(errorType) || null,
    upstreamStatus: count(attributes, ATTR.upstreamStatus) || null,
    ...pauses,
    progressCount: count(attributes, ATTR.progressCount) || null,
    progress,
    total,
    message,
  });
}

export function rowOf(span: OtlpSpan, timing: Timing, match: DialectMatch): SpanRow {
  const { attributes, resource } = span;
  const isClient = match.side === 'client';
  const { outcome, unexplained, error, errorType } = classify(span, match);
  const row = newSpanRow(timing, isClient ? 'client' : 'server', outcome);
  row.unexplained = unexplained;
  row.error = error;
  row.layer = match.dialect.layer ?? 'plain';
  const blindTo = match.dialect.blindTo?.[isClient ? 'client' : 'server'];
  if (blindTo) setBlindSpots(row, blindSpotsFor(blindTo));
  row.named = !isClient || match.server !== undefined;
  row.details = detailsOf(span, outcome, errorType);
  if (isTaskMethod(match.method)) {
    // A task's id gives access to the task. A client may put it in its request id, and an error may quote it.
    if (row.details) row.details.requestId = undefined;
    if (!attributes.has(ATTR.outcome)) row.error = null;
  }
  row.wait = attributes.get(ATTR.wait) === true;
  row.limitMs = milliseconds(attributes, ATTR.limitMs) || null;
  row.firstProgressMs = milliseconds(attributes, ATTR.firstProgressMs);
  row.instance = label(resource, ATTR.instance);
  // A caller's resource says where the caller runs.
  if (!isClient) ({ pod: row.pod, namespace: row.namespace, region: row.region } = placeOf(resource));
  row.transport =
    label(attributes, ATTR.transport) ?? TRANSPORTS.get(text(attributes, ATTR.networkTransport)) ?? null;
  row.client =
    clientName(attributes, ATTR.clientName) ??
    (isClient ? clientName(resource, ATTR.serviceName) : clientName(attributes, 'mcp.client.name'));
  // A server that is shared between callers gives every call the name from the last handshake, which may be a probe's.
  if (row.client === PROBE_CLIENT) row.client = null;
  return row;
}

/** The shim names any span of the application's that describes the same request. The row keeps that span from counting. */
function duplicateOf({ attributes }: OtlpSpan, timing: Timing): SpanRow | undefined {
  if (!attributes.has(ATTR.duplicateSpan)) return undefined;
  const [trace = '', span = ''] = text(attributes, ATTR.duplicateSpan).split('-');
  const [traceId, spanId] = [hexId(trace, 32), hexId(span, 16)];
  if (!traceId || !spanId) return undefined;
  return newSpanRow({ ...timing, traceId, spanId, parentId: null }, 'duplicate', 'ok');
}

/** Returns the reason as a string if the span is ignored. */
export function readRequest(span: OtlpSpan, match: DialectMatch, now: number): IngestItem | string {
  const { method, side, dialect } = match;
  if (method.startsWith('notifications/')) return 'it is a notification';
  const ignored = dialect.ignores?.(span);
  if (ignored) return ignored;
  if (side === 'server' && HOST_METHODS.includes(method)) return HOST_ANSWERS;
  if (!side) return 'its kind is neither SERVER nor CLIENT';
  if (side === 'client' && method !== TOOL_CALL && method !== CONNECT)
    return "it is a caller's span, and not of a tool call";

  const timing = timingOf(span, now);
  const row = rowOf(span, timing, match);
  const server = row.named ? match.server : unnamedServer(row.client);
  const origin = originOf(span, timing.endedAt, {
    name: server,
    byCaller: side === 'client',
    hasOwnVersion: dialect.hasOwnVersion,
  });
  const subject = subjectOf(span, match);
  row.toolCall = subject.kind === 'tool';
  row.version = origin.version;
  const job = readJob(span, timing, row, subject.name);
  const guard = guardOf(span, row, subject);
  return {
    type: 'request',
    origin,
    subject,
    span: row,
    job,
    guarding: guard && {
      guard,
      minMs: milliseconds(span.attributes, ATTR.autoMinMs) || null,
      maxMs: milliseconds(span.attributes, ATTR.autoMaxMs) || null,
    },
    duplicate: duplicateOf(span, timing),
    isUnlinked: side === 'server' && dialect.isUnlinked,
    source: undefined,
  };
}
