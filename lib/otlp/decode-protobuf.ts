/**
 * Reads the few fields of `ExportTraceServiceRequest` that Tailwatch uses; the numbers are those of
 * opentelemetry-proto. Each span gets a reader of its own, so a broken one cannot spoil its neighbours.
 */
import protobuf from 'protobufjs/minimal.js';
import { LIMITS } from '../limits';
import { type Attributes, collect, type Decoded, type OtlpSpan } from './span';

type Reader = protobuf.Reader;

const WIRE = { varint: 0, fixed64: 1, bytes: 2 } as const;
const tag = (field: number, wire: keyof typeof WIRE): number => (field << 3) | WIRE[wire];

type Fields<Target> = Record<number, (reader: Reader, target: Target) => unknown>;

function read<Target>(message: Uint8Array, fields: Fields<Target>, target: Target): Target {
  const reader = protobuf.Reader.create(message);
  while (reader.pos < reader.len) {
    const key = reader.uint32();
    if (key >>> 3 === 0) throw new RangeError('a field has the number 0');
    const field = fields[key];
    if (field) field(reader, target);
    else reader.skipType(key & 7);
  }
  return target;
}

const hex = (reader: Reader): string => Buffer.from(reader.bytes()).toString('hex');
const fixed64 = (reader: Reader): bigint => BigInt(reader.fixed32()) | (BigInt(reader.fixed32()) << 32n);

interface Pair {
  key: string;
  value?: string | number | boolean;
}
const ANY_VALUE: Fields<Pair> = {
  [tag(1, 'bytes')]: (reader, pair) => (pair.value = reader.string()),
  [tag(2, 'varint')]: (reader, pair) => (pair.value = reader.bool()),
  [tag(3, 'varint')]: (reader, pair) => (pair.value = protobuf.util.LongBits.from(reader.int64()).toNumber()),
  [tag(4, 'fixed64')]: (reader, pair) => (pair.value = reader.double()),
};
const KEY_VALUE: Fields<Pair> = {
  [tag(1, 'bytes')]: (reader, pair) => (pair.key = reader.string()),
  [tag(2, 'bytes')]: (reader, pair) => read(reader.bytes(), ANY_VALUE, pair),
};

function attribute(reader: Reader, target: { attributes: Attributes }): void {
  const { key, value } = read<Pair>(reader.bytes(), KEY_VALUE, { key: '' });
  if (value !== undefined) target.attributes.set(key, value);
}

const EVENT: Fields<OtlpSpan['events'][number]> = {
  [tag(2, 'bytes')]: (reader, event) => (event.name = reader.string()),
  [tag(3, 'bytes')]: attribute,
};
const STATUS: Fields<OtlpSpan> = {
  [tag(2, 'bytes')]: (reader, span) => (span.statusMessage = reader.string()),
  [tag(3, 'varint')]: (reader, span) => (span.statusCode = reader.int32()),
};
const SPAN: Fields<OtlpSpan> = {
  [tag(1, 'bytes')]: (reader, span) => (span.traceId = hex(reader)),
  [tag(2, 'bytes')]: (reader, span) => (span.spanId = hex(reader)),
  [tag(4, 'bytes')]: (reader, span) => (span.parentId = hex(reader)),
  [tag(5, 'bytes')]: (reader, span) => (span.name = reader.string()),
  [tag(6, 'varint')]: (reader, span) => (span.kind = reader.int32()),
  [tag(7, 'fixed64')]: (reader, span) => (span.startNanos = fixed64(reader)),
  [tag(8, 'fixed64')]: (reader, span) => (span.endNanos = fixed64(reader)),
  [tag(9, 'bytes')]: attribute,
  [tag(11, 'bytes')]: (reader, { events }) => {
    const event = reader.bytes();
    if (events.length < LIMITS.eventsPerSpan)
      events.push(read(event, EVENT, { name: '', attributes: new Map() }));
  },
  [tag(15, 'bytes')]: (reader, span) => read(reader.bytes(), STATUS, span),
};

function emptySpan(resource: Attributes): OtlpSpan {
  return {
    resource,
    traceId: '',
    spanId: '',
    parentId: '',
    name: '',
    kind: 0,
    startNanos: 0n,
    endNanos: 0n,
    statusCode: 0,
    statusMessage: '',
    attributes: new Map(),
    events: [],
  };
}

/** The resource may follow its spans, so they share its map. */
interface Group {
  attributes: Attributes;
  spans: Decoded;
}
const RESOURCE: Fields<Group> = { [tag(1, 'bytes')]: attribute };
const SCOPE_SPANS: Fields<Group> = {
  [tag(2, 'bytes')]: (reader, group) => {
    const span = reader.bytes();
    collect(group.spans, () => read(span, SPAN, emptySpan(group.attributes)));
  },
};
const RESOURCE_SPANS: Fields<Group> = {
  [tag(1, 'bytes')]: (reader, group) => read(reader.bytes(), RESOURCE, group),
  [tag(2, 'bytes')]: (reader, group) => read(reader.bytes(), SCOPE_SPANS, group),
};
const REQUEST: Fields<Decoded> = {
  [tag(1, 'bytes')]: (reader, spans) =>
    read(reader.bytes(), RESOURCE_SPANS, { attributes: new Map(), spans }),
};

export function decodeProtobuf(body: Uint8Array): Decoded {
  return read(body, REQUEST, []);
}
