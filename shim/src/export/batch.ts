import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { JsonTraceSerializer } from '@opentelemetry/otlp-transformer';
import type { ReadableSpan } from '@opentelemetry/sdk-trace';
import { ATTR } from '../../../protocol/conventions.js';
import { field, parseJson } from '../../../protocol/fields.js';

/** Spans that must wait are compressed, which takes a twentieth of the memory and spares the garbage collector. */
export interface PackedBatch {
  /** Each span's server, by which drops are counted. */
  servers: unknown[];
  deflated: Uint8Array;
}

export const encode = (spans: ReadableSpan[]): Uint8Array =>
  JsonTraceSerializer.serializeRequest(spans) ?? new Uint8Array();

export const serversOf = (spans: ReadableSpan[]): unknown[] =>
  spans.map((span) => span.attributes[ATTR.serverName]);

export const pack = (spans: ReadableSpan[]): PackedBatch => ({
  servers: serversOf(spans),
  deflated: deflateRawSync(encode(spans), { level: 1 }),
});

const resourceSpansOf = (body: Uint8Array): unknown =>
  field(parseJson(new TextDecoder().decode(body)), 'resourceSpans');

/** A request's body, with the batch and any `others`. */
export function unpack(batch: PackedBatch, others: ReadableSpan[] = []): Uint8Array {
  const body = inflateRawSync(batch.deflated);
  if (others.length === 0) return body;
  return Buffer.from(JSON.stringify({ resourceSpans: [body, encode(others)].flatMap(resourceSpansOf) }));
}
