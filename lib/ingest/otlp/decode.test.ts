import { JsonTraceSerializer, ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import { resourceFromAttributes } from '@opentelemetry/resources';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { check } from '../../../test/support/properties';
import { readSpans } from '../read-spans';
import { decodeJson } from './decode-json';
import { decodeProtobuf } from './decode-protobuf';

const NOW = Date.UTC(2026, 11, 31);
const text = fc.string({ unit: 'grapheme', maxLength: 12 });
const scalar = fc.oneof(
  text,
  fc.boolean(),
  fc.maxSafeInteger(),
  fc.integer().map((whole) => whole + 0.25),
);
const key = fc.oneof(
  fc.constantFrom(
    'gen_ai.tool.name',
    'error.type',
    'tailwatch.outcome',
    'tailwatch.role',
    'tailwatch.limit_ms',
    'service.name',
  ),
  text.map((name) => `a.${name}`),
);
const attributes = fc.dictionary(key, fc.oneof(scalar, fc.array(text, { maxLength: 2 })), { maxKeys: 6 });
const hex = (bytes) =>
  fc.uint8Array({ minLength: bytes, maxLength: bytes }).map((id) => Buffer.from(id).toString('hex'));
const time = fc.tuple(fc.integer({ min: NOW / 1_000 - 60, max: NOW / 1_000 }), fc.nat(999_999_999));
const spans = fc.array(
  fc.record({
    traceId: hex(16),
    spanId: hex(8),
    parentId: fc.option(hex(8), { nil: '' }),
    name: text,
    kind: fc.nat(4),
    startTime: time,
    endTime: time,
    status: fc.record({ code: fc.nat(2), message: text }),
    attributes: attributes.map((given) => ({ 'mcp.method.name': 'tools/call', ...given })),
    events: fc.array(fc.record({ name: text, time, attributes }), { maxLength: 2 }),
  }),
  { minLength: 1, maxLength: 4 },
);

/** With OpenTelemetry's own encoders. */
function encode(serializer, given, own) {
  const shared = { resource: resourceFromAttributes(own), instrumentationScope: { name: 'test' }, links: [] };
  return serializer.serializeRequest(
    given.map(({ traceId, spanId, parentId, ...rest }) => ({
      ...shared,
      ...rest,
      spanContext: () => ({ traceId, spanId, traceFlags: 1 }),
      parentSpanContext: parentId ? { traceId, spanId: parentId } : undefined,
    })),
  );
}

const scalarsOf = (values) => new Map(Object.entries(values).filter(([, value]) => !Array.isArray(value)));
const nanos = ([seconds, rest]) => BigInt(seconds) * 1_000_000_000n + BigInt(rest);

const ENCODINGS = [
  ['JSON', JsonTraceSerializer, decodeJson],
  ['protobuf', ProtobufTraceSerializer, decodeProtobuf],
];

test.each(ENCODINGS)('any spans come out of %s as they went in', (_, serializer, decode) => {
  check(
    fc.property(spans, attributes, (given, resource) => {
      expect(decode(encode(serializer, given, resource))).toEqual(
        given.map(({ startTime, endTime, status, kind, events, attributes: own, ...same }) => ({
          ...same,
          resource: scalarsOf(resource),
          scope: { name: 'test' },
          traceState: '',
          kind: kind + 1,
          startNanos: nanos(startTime),
          endNanos: nanos(endTime),
          statusCode: status.code,
          statusMessage: status.message,
          attributes: scalarsOf(own),
          events: events.map((event) => ({ name: event.name, attributes: scalarsOf(event.attributes) })),
        })),
      );
    }),
  );
});

test('each span gets its own scope, also one that protobuf puts after it', () => {
  const field = (number, ...parts) => {
    const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
    return Buffer.concat([Buffer.from([(number << 3) | 2, bytes.length]), bytes]);
  };
  const [scope, span] = [(name) => field(1, field(1, name)), field(2, field(5, 'a span'))];
  const body = field(1, field(2, scope('a'), span), field(2, span, scope('b')), field(2, span));
  expect(decodeProtobuf(body).map((one) => one.scope.name)).toEqual(['a', 'b', '']);
});

test.each(ENCODINGS)(
  'whatever still decodes of damaged %s is accounted for, and fit to store',
  (_, serializer, decode) => {
    const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 });
    let decodable = 0;
    check(
      fc.property(spans, attributes, damage, (given, resource, changes) => {
        const bytes = Uint8Array.from(encode(serializer, given, resource));
        for (const [at, byte] of changes) bytes[at % bytes.length] = byte;
        let decoded;
        try {
          decoded = decode(bytes);
        } catch {
          return;
        }
        decodable++;
        const { items, rejections, sources } = readSpans(decoded, NOW);
        expect(
          items.length + rejections.length + sources.reduce((sum, { ignored }) => sum + ignored, 0),
        ).toBe(decoded.length);
        // Postgres refuses a NUL or half a surrogate pair, and with it the whole batch.
        JSON.stringify([items, sources], (_key, value) => {
          if (typeof value === 'string') expect(value.isWellFormed() && !value.includes('\0')).toBe(true);
          if (typeof value === 'number') expect(Number.isFinite(value)).toBe(true);
          return value;
        });
      }),
      1_500,
    );
    expect(decodable).toBeGreaterThan(300);
  },
);
