import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { later } from '../../shim/test/support/harness';

/** Lets real shims export to a test's store, whose clock is the real one until `close`. */
export async function listenFor(store) {
  const server = createServer(async (request, response) => {
    const body = await buffer(request).catch(() => '');
    store.now = Date.now();
    const answer = await store.post(body, { 'content-type': request.headers['content-type'] });
    response.writeHead(answer.status).end(Buffer.from(await answer.arrayBuffer()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => {
    server.close().closeAllConnections();
    return store.ingest.drain();
  };
  later(close);
  return { endpoint: `http://127.0.0.1:${server.address().port}`, close };
}
