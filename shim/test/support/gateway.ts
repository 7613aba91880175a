import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { later } from './harness';

/** Stands before a server. It answers the next POSTs with `statuses`, and notes each Authorization header in `keys`. */
export async function startGateway(backendUrl) {
  const gateway = { keys: new Set(), statuses: [] };
  const server = createServer((request, response) => {
    gateway.keys.add(request.headers.authorization);
    const status = request.method === 'POST' && gateway.statuses.shift();
    if (status) return void response.writeHead(status).end('MARKER-BODY');
    const onward = forward(backendUrl, { method: request.method, headers: request.headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    response.on('close', () => onward.destroy());
    request.pipe(onward.on('error', () => {}));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => server.close().closeAllConnections());
  return { ...gateway, url: `http://127.0.0.1:${server.address().port}/mcp` };
}
