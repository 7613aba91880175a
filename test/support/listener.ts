import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { later } from '../../shim/test/support/harness';

/**
 * A receiver of notifications on loopback. It takes its answers from `script` first. Each is a status, or a list of
 * status, headers and body. A status of 0 hangs.
 */
export async function startListener(...script) {
  const state = { requests: [], status: 200, script };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const [status, headers, answer = `an echo of ${request.url}`] = [script.shift() ?? state.status].flat();
    state.requests.push({
      method: request.method,
      url: request.url,
      headers: request.headers,
      body,
      json: body && JSON.parse(body),
    });
    if (status) response.writeHead(status, headers).end(answer);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => server.close().closeAllConnections());
  const about = (name) => state.requests.flatMap(({ json }) => (json.data?.server === name ? json.type : []));
  return Object.assign(state, { url: `http://127.0.0.1:${server.address().port}/MARKER-PATH`, about });
}

export const SECRET = `whsec_${btoa('MARKER-a-secret-of-24-b!')}`;
