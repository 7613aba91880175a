import { uploadOf } from '../../lib/http/read-limited';
import { receiveTraces } from '../../lib/otlp/receive';

/** `POST /v1/traces`, without a socket. */
export async function postTo(ingest, body, headers, now) {
  const init = {
    method: 'POST',
    duplex: 'half',
    headers: { 'content-type': 'application/json', ...headers },
    body,
  };
  const reply = await receiveTraces(uploadOf(new Request('http://localhost/v1/traces', init)), ingest, now);
  return new Response(reply.body, reply);
}
