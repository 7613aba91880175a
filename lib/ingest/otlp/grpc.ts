/** OTLP's gRPC service, as a framing of the request and the reply that OTLP/HTTP has. */
import type { OutgoingHttpHeaders } from 'node:http';
import type { IncomingHttpHeaders, ServerHttp2Stream } from 'node:http2';
import protobuf from 'protobufjs/minimal.js';
import { TRACES_PATH } from '../../../protocol/endpoint';
import { RequestError } from '../../model/errors';
import type { Upload } from '../upload';
import { CONTENT_TYPES, failure, type Reply, RETRY_AFTER_S } from './answers';
import { type Receiver, receiveTraces } from './receive';

export const EXPORT_METHOD = '/opentelemetry.proto.collector.trace.v1.TraceService/Export';

/** A message starts with a byte that says whether it is compressed, and four that give its length. */
const PREFIX_BYTES = 5;
const UNIMPLEMENTED = 12;
const HEAD = { ':status': 200, 'content-type': 'application/grpc', 'grpc-accept-encoding': 'identity,gzip' };

const RETRY_INFO = protobuf.Writer.create()
  .uint32(0x0a)
  .fork()
  .uint32(0x08)
  .uint32(RETRY_AFTER_S)
  .ldelim()
  .finish();
/** The `details` of a `google.rpc.Status`. Appended to an encoded status, it becomes a part of it. */
const RETRY_DETAILS = protobuf.Writer.create()
  .uint32(0x1a)
  .fork()
  .uint32(0x0a)
  .string('type.googleapis.com/google.rpc.RetryInfo')
  .uint32(0x12)
  .bytes(RETRY_INFO)
  .ldelim()
  .finish();

const binaryHeader = (...parts: Uint8Array[]): string =>
  Buffer.concat(parts).toString('base64').replace(/=+$/, '');

/** Reads the prefix of the call's one message. The message itself is streamed, so that it counts against the limits as it arrives. */
async function uploadOfCall(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<Upload> {
  const rest: AsyncIterableIterator<Buffer> = stream.iterator({ destroyOnReturn: false });
  let start = Buffer.alloc(0);
  while (start.length < PREFIX_BYTES) {
    const next = await rest.next();
    if (next.done) break;
    start = Buffer.concat([start, next.value]);
  }
  const length = start.length < PREFIX_BYTES ? undefined : start.readUInt32BE(1);
  const coding = start[0] ? headers['grpc-encoding'] : 'identity';
  const isBroken = (): boolean => stream.aborted || stream.destroyed;

  async function* chunks(): AsyncGenerator<Buffer> {
    if (!/^application\/grpc(\+proto)?\s*(;|$)/i.test(headers['content-type'] ?? ''))
      throw new RequestError(415, 'a gRPC message must be in protobuf');
    if (coding !== 'identity' && coding !== 'gzip')
      throw new RequestError(415, 'a gRPC message must be compressed with gzip, or not at all');
    let size = start.length - PREFIX_BYTES;
    yield start.subarray(PREFIX_BYTES);
    for await (const chunk of rest) {
      size += chunk.length;
      yield chunk;
    }
    if (isBroken()) throw new Error('the sender left');
    if (size !== length) throw new RequestError(400, 'the gRPC call must hold exactly one whole message');
  }

  const stated: Record<string, string | string[] | undefined> = {
    ...headers,
    'content-type': CONTENT_TYPES.protobuf,
    'content-encoding': coding === 'gzip' ? coding : undefined,
    'content-length': length?.toString(),
  };
  return { header: (name) => stated[name]?.toString(), chunks: chunks(), isBroken };
}

/** Handles an export; OK means committed. */
export async function receiveCall(
  stream: ServerHttp2Stream,
  headers: IncomingHttpHeaders,
  receiver: Receiver,
): Promise<Reply> {
  if (headers[':method'] !== 'POST' || headers[':path'] !== EXPORT_METHOD)
    return failure('protobuf', 404, `Tailwatch takes only spans, at ${EXPORT_METHOD}`);
  return receiveTraces(await uploadOfCall(stream, headers), TRACES_PATH, receiver);
}

function trailersOf(
  { status, headers, body }: Reply,
  refusal: NonNullable<Reply['refusal']>,
): OutgoingHttpHeaders {
  return {
    // gRPC has this one code for a method or an encoding that a server lacks.
    'grpc-status': status === 404 || status === 415 ? UNIMPLEMENTED : refusal.code,
    'grpc-message': encodeURI(Buffer.from(refusal.message).toString()).replaceAll('%20', ' '),
    ...('retry-after' in headers && {
      'grpc-status-details-bin': binaryHeader(body, RETRY_DETAILS),
      // Python's exporter looks for the delay only here.
      'google.rpc.retryinfo-bin': binaryHeader(RETRY_INFO),
    }),
  };
}

export function answerCall(stream: ServerHttp2Stream, reply: Reply): void {
  if (stream.destroyed || stream.closed) return;
  // The rest of a message that was refused midway would use up the connection's window.
  stream.removeAllListeners('readable').resume();
  if (reply.refusal)
    return stream.respond({ ...HEAD, ...trailersOf(reply, reply.refusal) }, { endStream: true });
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(reply.body.length, 1);
  stream.respond(HEAD, { waitForTrailers: true });
  stream.once('wantTrailers', () => stream.sendTrailers({ 'grpc-status': 0 }));
  stream.end(Buffer.concat([prefix, reply.body]));
}
