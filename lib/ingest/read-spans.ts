import { ATTR, FORMAT_VERSION, ROLE } from '../../protocol/conventions';
import { pick } from '../model/collections';
import { type DialectMatch, DIALECTS, readDialect } from './dialects';
import type { Batch, IngestItem, Origin } from './item';
import type { Decoded, OtlpSpan } from './otlp/span';
import { isOfProbe, readProbeCall } from './probes/probe-spans';
import { instanceOf, readCircuit, readHeartbeat } from './read-heartbeat';
import { readJob, readJobId } from './read-job';
import { readLimitChange } from './read-limit-change';
import { originOf, timingOf } from './read-origin';
import { readRequest, rowOf } from './read-request';
import { Rejection } from './rejections';
import { SourceTally } from './sources';
import { clientName, count, text } from './values';

const SHIM: DialectMatch = {
  dialect: DIALECTS.find(({ layer }) => layer === 'shim')!,
  method: '',
  tool: '',
  server: undefined,
  side: 'server',
};

function readShimSpan(span: OtlpSpan, role: unknown, now: number): IngestItem | string {
  const timing = timingOf(span, now);
  const caller = clientName(span.resource, ATTR.caller);
  const origin = (): Origin =>
    originOf(span, timing.endedAt, {
      name: text(span.attributes, ATTR.serverName).trim(),
      byCaller: caller !== null,
    });
  if (role === ROLE.heartbeat)
    return { type: 'heartbeat', origin: origin(), beat: { ...readHeartbeat(span, origin(), now), caller } };
  if (role === ROLE.followUp) {
    if (!timing.parentId) throw new Rejection("a follow-up's parent must be the call's span");
    const row = rowOf(span, { ...timing, spanId: timing.parentId, parentId: null }, SHIM);
    row.role = 'follow_up';
    return { type: 'follow_up', span: row };
  }
  if (role === ROLE.job) {
    if (!readJobId(span.attributes))
      throw new Rejection(`a job's span needs ${ATTR.jobId}, of 32 hex digits`);
    const job = readJob(span, timing);
    return job ? { type: 'job', origin: origin(), job } : 'it is about a job that ended long ago';
  }
  if (role === ROLE.limitChange)
    return { type: 'limit', origin: origin(), change: { ...readLimitChange(span, timing), caller } };
  const circuit = readCircuit(span.attributes);
  if (!circuit) throw new Rejection(`a circuit change needs ${ATTR.circuitState}`);
  const where = { spanId: timing.spanId, at: timing.endedAt, instance: instanceOf(span), caller };
  return {
    type: 'circuit',
    origin: origin(),
    change: { ...where, ...pick(circuit, 'tool', 'state', 'cause') },
  };
}

const SHIM_ROLES: readonly unknown[] = [
  ROLE.heartbeat,
  ROLE.followUp,
  ROLE.job,
  ROLE.circuitChange,
  ROLE.limitChange,
];

/** Returns the reason as a string if the span is ignored. */
function readSpan(span: OtlpSpan, match: DialectMatch | undefined, now: number): IngestItem | string {
  if (count(span.resource, ATTR.format) > FORMAT_VERSION) {
    throw new Rejection('the span is in a newer format than this Tailwatch reads: upgrade Tailwatch');
  }
  const role = span.attributes.get(ATTR.role);
  if (role === ROLE.duplicate) return 'the shim reports the same request';
  if (SHIM_ROLES.includes(role)) return readShimSpan(span, role, now);
  return match ? readRequest(span, match, now) : `it has no ${ATTR.method}`;
}

/** Keeps only the few attributes that Tailwatch stores, and so drops payloads. With `refusal`, every span is rejected. */
export function readSpans(spans: Decoded, now: number, refusal?: string): Batch {
  const sources = new SourceTally(now);
  const batch: Batch = { items: [], rejections: [], sources: sources.rows };
  for (const span of spans) {
    const match = span ? readDialect(span) : undefined;
    const source = sources.of(span, match?.dialect.name);
    try {
      if (refusal) throw new Rejection(refusal);
      if (!span) throw new Rejection('the span cannot be decoded');
      const isProbe = isOfProbe(span, now);
      if (isProbe) batch.items.push(...readProbeCall(span, match, now));
      const item = isProbe ? "it is about one of Tailwatch's probes" : readSpan(span, match, now);
      if (typeof item === 'string') Object.assign(source, { ignored: source.ignored + 1, lastIgnored: item });
      else {
        item.source = source;
        batch.items.push(item);
      }
    } catch (error) {
      if (!(error instanceof Rejection)) throw error;
      batch.rejections.push(error.reason);
      Object.assign(source, { rejected: source.rejected + 1, lastRejection: error.reason });
    }
  }
  return batch;
}
