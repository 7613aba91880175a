import { ATTR, CIRCUIT_STATES, EVENT, OUTCOMES, PHASES } from '../../protocol/conventions';
import { isProbeAt } from '../../protocol/probe-mark';
import { hexId } from '../model/ids';
import type { ReportedCall, ReportedCircuit } from '../store/db/instance-schema';
import type { Heartbeat, Origin } from './item';
import type { Attributes, OtlpSpan } from './otlp/span';
import { readControl } from './read-control';
import { readListedJob, readProgress } from './read-job';
import { readPauses } from './read-pauses';
import { placeOf } from './read-place';
import { Rejection } from './rejections';
import { clientName, count, label, milliseconds, nameOrOther, oneOf, scrubbedText, text } from './values';

const MAX_UNLISTED = 2 ** 31 - 1;

export function instanceOf(span: OtlpSpan): string {
  const instance = label(span.resource, ATTR.instance);
  if (!instance) throw new Rejection(`live state needs the resource attribute ${ATTR.instance}`);
  return instance;
}

export function readCircuit(attributes: Attributes): ReportedCircuit | undefined {
  const state = oneOf(attributes, ATTR.circuitState, CIRCUIT_STATES);
  if (!state) return undefined;
  return {
    tool: nameOrOther(attributes, ATTR.tool),
    state,
    cause: scrubbedText(attributes, ATTR.circuitCause),
    probeInMs: milliseconds(attributes, ATTR.probeInMs),
  };
}

function readCall(attributes: Attributes): ReportedCall | undefined {
  const traceId = hexId(text(attributes, ATTR.traceId).toLowerCase(), 32);
  const spanId = hexId(text(attributes, ATTR.spanId).toLowerCase(), 16);
  const elapsedMs = milliseconds(attributes, ATTR.elapsedMs);
  if (!traceId || !spanId || elapsedMs === null) return undefined;
  return {
    traceId,
    spanId,
    parentId: hexId(text(attributes, ATTR.parentId).toLowerCase(), 16),
    tool: nameOrOther(attributes, ATTR.tool),
    client: clientName(attributes, ATTR.clientName),
    limitMs: milliseconds(attributes, ATTR.limitMs) || null,
    proxy: attributes.has(ATTR.proxy),
    wait: attributes.get(ATTR.wait) === true,
    elapsedMs,
    ...readPauses(attributes),
    waitingForCaller: attributes.get(ATTR.waitingForCaller) === true,
    outcome: oneOf(attributes, ATTR.outcome, OUTCOMES) ?? null,
    ...readProgress(attributes),
  };
}

export function readHeartbeat(span: OtlpSpan, origin: Origin, now: number): Omit<Heartbeat, 'caller'> {
  const { attributes, events } = span;
  const intervalMs = milliseconds(attributes, ATTR.intervalMs);
  const sequence = count(attributes, ATTR.sequence);
  if (!intervalMs || !sequence)
    throw new Rejection(`a heartbeat needs ${ATTR.intervalMs} and ${ATTR.sequence}`);
  const each = <Item>(name: string, read: (attributes: Attributes) => Item | undefined): Item[] =>
    events.flatMap((event) => (event.name === name ? (read(event.attributes) ?? []) : []));
  return {
    instance: instanceOf(span),
    phase: oneOf(attributes, ATTR.phase, PHASES) ?? 'running',
    sequence,
    intervalMs,
    sentAt: origin.at,
    arrivedAt: now,
    version: origin.version,
    transport: label(attributes, ATTR.transport),
    ...placeOf(span.resource),
    ephemeral: attributes.get(ATTR.ephemeral) === true,
    callsReported: count(attributes, ATTR.callsReported),
    spansDropped: count(attributes, ATTR.spansDropped),
    calls: each(EVENT.running, readCall).filter((call) => !isProbeAt(call.traceId, now - call.elapsedMs)),
    callsUnlisted: Math.min(count(attributes, ATTR.callsUnlisted), MAX_UNLISTED),
    jobs: each(EVENT.job, readListedJob),
    circuits: each(EVENT.circuit, readCircuit),
    control: readControl(span),
  };
}
