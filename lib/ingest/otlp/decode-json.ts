import { RequestError } from '../../model/errors';
import { LIMITS } from '../../model/limits';
import { type Attributes, collect, type Decoded, type OtlpSpan, tooMany } from './span';

type JsonObject = Record<string, unknown>;

const KINDS = ['UNSPECIFIED', 'INTERNAL', 'SERVER', 'CLIENT', 'PRODUCER', 'CONSUMER'].map(
  (kind) => `SPAN_KIND_${kind}`,
);
const STATUS_CODES = ['UNSET', 'OK', 'ERROR'].map((code) => `STATUS_CODE_${code}`);
const MISPLACED =
  /^(?!resourceSpans$|scopeSpans$)(?:[rR]esource|[sS]cope|instrumentation_?[lL]ibrary)_?(?:[sS]pans|[mM]etrics|[lL]ogs|[pP]rofiles)$|^spans$/;

/** Runs before parsing, since a few megabytes of brackets would parse into gigabytes of arrays. */
function checkShape(body: Uint8Array): void {
  let [depth, values] = [0, 0];
  for (let at = 0; at < body.length; at++) {
    const byte = body[at];
    if (byte === 0x22) {
      while (++at < body.length && body[at] !== 0x22) if (body[at] === 0x5c) at++;
    } else if (byte === 0x2c) values++;
    else if (byte === 0x5d || byte === 0x7d) depth--;
    else if (byte === 0x5b || byte === 0x7b) {
      values++;
      if (++depth > LIMITS.jsonDepth)
        throw new RequestError(400, `JSON may be nested at most ${LIMITS.jsonDepth} levels deep`);
    }
  }
  if (values > LIMITS.jsonValues) throw tooMany(LIMITS.jsonValues, 'JSON values');
}

/** OTLP tells receivers to ignore unknown keys, but these hold data that a 200 would silently lose. */
function refuseMisplaced(message: JsonObject): void {
  const key = Object.keys(message).find((name) => MISPLACED.test(name));
  if (key) throw new RequestError(400, `only resourceSpans and scopeSpans are read, and the body has ${key}`);
}

// In protobuf's JSON mapping, null stands for a field's default.
function object(value: unknown, name: string): JsonObject {
  if (value === undefined || value === null) return {};
  if (typeof value !== 'object' || Array.isArray(value)) throw new TypeError(`${name} must be an object`);
  return value as JsonObject;
}

function list(value: unknown, name: string): unknown[] {
  if (value === undefined || value === null) return [];
  if (!Array.isArray(value)) throw new TypeError(`${name} must be an array`);
  return value;
}

const text = (value: unknown): string => (typeof value === 'string' ? value : '');

function enumValue(value: unknown, names: string[]): number {
  return typeof value === 'string' && names.includes(value) ? names.indexOf(value) : Number(value ?? 0);
}

function nanos(value: unknown): bigint {
  if (typeof value === 'number') return BigInt(Math.round(value));
  return /^\d{1,20}$/.test(text(value)) ? BigInt(text(value)) : 0n;
}

function attributes(pairs: unknown): Attributes {
  const found: Attributes = new Map();
  for (const pair of list(pairs, 'attributes')) {
    const { key, value } = (pair ?? {}) as JsonObject;
    const { stringValue, boolValue, intValue, doubleValue } = (value ?? {}) as JsonObject;
    const numeric = intValue ?? doubleValue;
    if (typeof stringValue === 'string') found.set(text(key), stringValue);
    else if (typeof boolValue === 'boolean') found.set(text(key), boolValue);
    else if (typeof numeric === 'number' || typeof numeric === 'string')
      found.set(text(key), Number(numeric));
  }
  return found;
}

function span(value: unknown, resource: Attributes, scope: OtlpSpan['scope']): OtlpSpan {
  const fields = object(value, 'a span');
  const status = object(fields.status, 'status');
  return {
    resource,
    scope,
    traceId: text(fields.traceId).toLowerCase(),
    spanId: text(fields.spanId).toLowerCase(),
    parentId: text(fields.parentSpanId).toLowerCase(),
    traceState: text(fields.traceState),
    name: text(fields.name),
    kind: enumValue(fields.kind, KINDS),
    startNanos: nanos(fields.startTimeUnixNano),
    endNanos: nanos(fields.endTimeUnixNano),
    statusCode: enumValue(status.code, STATUS_CODES),
    statusMessage: text(status.message),
    attributes: attributes(fields.attributes),
    events: list(fields.events, 'events')
      .slice(0, LIMITS.eventsPerSpan)
      .map((event) => object(event, 'an event'))
      .map((event) => ({ name: text(event.name), attributes: attributes(event.attributes) })),
  };
}

export function decodeJson(body: Uint8Array): Decoded {
  if (body.length > LIMITS.jsonCheckedFromBytes) checkShape(body);
  const request = object(JSON.parse(new TextDecoder().decode(body)), 'the request');
  refuseMisplaced(request);
  const spans: Decoded = [];
  for (const entry of list(request.resourceSpans, 'resourceSpans')) {
    const group = object(entry, 'an item of resourceSpans');
    refuseMisplaced(group);
    const resource = attributes(object(group.resource, 'resource').attributes);
    for (const member of list(group.scopeSpans, 'scopeSpans')) {
      const scoped = object(member, 'an item of scopeSpans');
      const scope = { name: text(object(scoped.scope, 'scope').name) };
      for (const item of list(scoped.spans, 'spans')) collect(spans, () => span(item, resource, scope));
    }
  }
  return spans;
}
