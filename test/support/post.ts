import protobuf from 'protobufjs';
import { receiveTraces } from '../../lib/ingest/otlp/receive';
import { uploadOf } from '../../lib/ingest/upload';

const Status = protobuf
  .parse('syntax = "proto3"; message Status { int32 code = 1; string message = 2; }')
  .root.lookupType('Status');

/** A refusal, in whichever encoding it says that it has. */
export const statusIn = async (response) =>
  response.headers.get('content-type') === 'application/x-protobuf'
    ? {
        ...Status.toObject(Status.decode(new Uint8Array(await response.arrayBuffer()))),
        encoding: 'protobuf',
      }
    : { ...(await response.json()), encoding: 'json' };

/** `POST /v1/traces`, without a socket. */
export async function postTo(ingest, body, headers, now, report = () => {}) {
  const init = {
    method: 'POST',
    duplex: 'half',
    headers: { 'content-type': 'application/json', ...headers },
    body,
  };
  const reply = await receiveTraces(uploadOf(new Request('http://localhost/v1/traces', init)), '/v1/traces', {
    ingest,
    now,
    report,
  });
  return new Response(reply.body, reply);
}
