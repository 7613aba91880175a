/**
 * Reads the few fields of `ExportTraceServiceRequest` that Tailwatch uses; the numbers are those of
 * opentelemetry-proto. A broken span cannot spoil its neighbours.
 */
import protobuf from 'protobufjs/minimal.js';
import { LIMITS } from '../../model/limits';
import { type Attributes, collect, type Decoded, type OtlpSpan, tooMany } from './span';

type Reader = protobuf.Reader;

const WIRE = { varint: 0, fixed64: 1, bytes: 2 } as const;
const tag = (field: number, wire: keyof typeof WIRE): number => (field << 3) | WIRE[wire];

type Fields<Target> = Record<number, (reader: Reader, target: Target) => unknown>;

function readUntil<Target>(reader: Reader, fields: Fields<Target>, target: Target): Target {
  while (reader.pos < reader.len) {
    const key = reader.uint32();
    if (key >>> 3 === 0) throw new RangeError('a field has the number 0');
    const field = fields[key];
    if (field) field(reader, target);
    else reader.skipType(key & 7);
  }
  return target;
}

/** Reads a length prefix, and returns the position at which that field ends. */
function endOf(reader: Reader): number {
  const end = reader.uint32() + reader.pos;
  if (end > reader.len) throw new RangeError('a field is longer than its message');
  return end;
}

/** Reads a nested message in place. Even if that fails, the reader is left just after it. */
function read<Target>(reader: Reader, fields: Fields<Target>, target: Target, end = endOf(reader)): Target {
  const { len } = reader;
  reader.len = end;
  try {
    return readUntil(reader, fields, target);
  } finally {
    reader.pos = end;
    reader.len = len;
  }
}

// Longer text is truncated: Tailwatch reads no further, and a payload should never become a string.
const MAX_TEXT_BYTES = 4_096;
// The end is kept too, since that is where Logfire's copy of a result says whether it failed.
const END_BYTES = 32;
const MAX_WORD_BYTES = 100;
const interned = Array<string>(4_096).fill('');

const longText = (bytes: Buffer, from: number, to: number): string =>
  to - from <= MAX_TEXT_BYTES + END_BYTES
    ? bytes.toString('utf8', from, to)
    : `${bytes.toString('utf8', from, from + MAX_TEXT_BYTES)}…${bytes.toString('utf8', to - END_BYTES, to)}`;

/** Keys and most values repeat in every span, and reusing a cached string is faster than decoding it again. */
function internedText(reader: Reader): string {
  const end = endOf(reader);
  const { buf, pos } = reader;
  reader.pos = end;
  if (end - pos >= MAX_WORD_BYTES) return longText(buf as Buffer, pos, end);
  let hash = 0;
  for (let at = pos; at < end; at++) hash = (hash * 31 + buf[at]!) & 4_095;
  const known = interned[hash]!;
  let same = 0;
  while (same < known.length && buf[pos + same]! < 0x80 && known.charCodeAt(same) === buf[pos + same]) same++;
  if (same === known.length && same === end - pos) return known;
  return (interned[hash] = (buf as Buffer).toString('utf8', pos, end));
}

function hex(reader: Reader): string {
  const end = endOf(reader);
  const digits = (reader.buf as Buffer).toString('hex', reader.pos, end);
  reader.pos = end;
  return digits;
}

const fixed64 = (reader: Reader): bigint => BigInt(reader.fixed32()) | (BigInt(reader.fixed32()) << 32n);

interface Pair {
  key: string;
  value?: string | number | boolean;
}
const ANY_VALUE: Fields<Pair> = {
  [tag(1, 'bytes')]: (reader, pair) => (pair.value = internedText(reader)),
  [tag(2, 'varint')]: (reader, pair) => (pair.value = reader.bool()),
  [tag(3, 'varint')]: (reader, pair) => (pair.value = protobuf.util.LongBits.from(reader.int64()).toNumber()),
  [tag(4, 'fixed64')]: (reader, pair) => (pair.value = reader.double()),
};
const KEY_VALUE: Fields<Pair> = {
  [tag(1, 'bytes')]: (reader, pair) => (pair.key = internedText(reader)),
  [tag(2, 'bytes')]: (reader, pair) => read(reader, ANY_VALUE, pair),
};

/** Counts the attributes and events of the request that is being decoded. */
let items = 0;

function countItem(): void {
  if (++items > LIMITS.protobufAttributesAndEvents)
    throw tooMany(LIMITS.protobufAttributesAndEvents, 'attributes and events');
}

function attribute(reader: Reader, target: { attributes: Attributes }): void {
  countItem();
  const { key, value } = read<Pair>(reader, KEY_VALUE, { key: '', value: undefined });
  if (value !== undefined) target.attributes.set(key, value);
}

const EVENT: Fields<OtlpSpan['events'][number]> = {
  [tag(2, 'bytes')]: (reader, event) => (event.name = internedText(reader)),
  [tag(3, 'bytes')]: attribute,
};
const STATUS: Fields<OtlpSpan> = {
  [tag(2, 'bytes')]: (reader, span) => (span.statusMessage = internedText(reader)),
  [tag(3, 'varint')]: (reader, span) => (span.statusCode = reader.int32()),
};
const SPAN: Fields<OtlpSpan> = {
  [tag(1, 'bytes')]: (reader, span) => (span.traceId = hex(reader)),
  [tag(2, 'bytes')]: (reader, span) => (span.spanId = hex(reader)),
  [tag(3, 'bytes')]: (reader, span) => (span.traceState = internedText(reader)),
  [tag(4, 'bytes')]: (reader, span) => (span.parentId = hex(reader)),
  [tag(5, 'bytes')]: (reader, span) => (span.name = internedText(reader)),
  [tag(6, 'varint')]: (reader, span) => (span.kind = reader.int32()),
  [tag(7, 'fixed64')]: (reader, span) => (span.startNanos = fixed64(reader)),
  [tag(8, 'fixed64')]: (reader, span) => (span.endNanos = fixed64(reader)),
  [tag(9, 'bytes')]: attribute,
  [tag(11, 'bytes')]: (reader, { events }) => {
    countItem();
    if (events.length >= LIMITS.eventsPerSpan) reader.pos = endOf(reader);
    else events.push(read(reader, EVENT, { name: '', attributes: new Map() }));
  },
  [tag(15, 'bytes')]: (reader, span) => read(reader, STATUS, span),
};

function emptySpan({ resource, scope }: ScopeGroup): OtlpSpan {
  return {
    resource,
    scope,
    traceId: '',
    spanId: '',
    parentId: '',
    traceState: '',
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

/** A resource may come after its spans, so they all share one map that is filled in later. */
interface Group {
  attributes: Attributes;
  spans: Decoded;
}
/** The same goes for a scope. */
type ScopeGroup = Pick<OtlpSpan, 'resource' | 'scope'> & { spans: Decoded };

const SCOPE: Fields<OtlpSpan['scope']> = {
  [tag(1, 'bytes')]: (reader, scope) => (scope.name = internedText(reader)),
};
const RESOURCE: Fields<Group> = { [tag(1, 'bytes')]: attribute };
const SCOPE_SPANS: Fields<ScopeGroup> = {
  [tag(1, 'bytes')]: (reader, { scope }) => read(reader, SCOPE, scope),
  [tag(2, 'bytes')]: (reader, group) => {
    const end = endOf(reader);
    collect(group.spans, () => read(reader, SPAN, emptySpan(group), end));
  },
};
const RESOURCE_SPANS: Fields<Group> = {
  [tag(1, 'bytes')]: (reader, group) => read(reader, RESOURCE, group),
  [tag(2, 'bytes')]: (reader, { attributes, spans }) =>
    read(reader, SCOPE_SPANS, { resource: attributes, scope: { name: '' }, spans }),
};
const REQUEST: Fields<Decoded> = {
  [tag(1, 'bytes')]: (reader, spans) => read(reader, RESOURCE_SPANS, { attributes: new Map(), spans }),
};

export function decodeProtobuf(body: Uint8Array): Decoded {
  items = 0;
  return readUntil(
    protobuf.Reader.create(Buffer.from(body.buffer, body.byteOffset, body.length)),
    REQUEST,
    [],
  );
}
