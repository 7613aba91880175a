import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { connect } from 'node:net';
import { later } from '../../shim/test/support/harness';

export const PROXY_PASSWORD = 'MARKER-p@ss';

/**
 * A proxy on loopback that wants a password. It alone knows the names in `ports`, each of which stands for a port on
 * loopback. It never answers for `hangs.test`.
 */
export async function startForwardProxy(ports) {
  const [seen, sockets] = [[], new Set()];
  const refusalOf = ({ method, headers }, host) => {
    seen.push(`${method} ${host}`);
    if (headers['proxy-authorization'] !== `Basic ${btoa(`me:${PROXY_PASSWORD}`)}`) return 407;
    return ports[host] ? undefined : 403;
  };
  const server = createServer((incoming, response) => {
    const { hostname, pathname, search } = new URL(incoming.url);
    const refusal = refusalOf(incoming, hostname);
    const { 'proxy-authorization': credentials, ...headers } = incoming.headers;
    if (refusal) return response.writeHead(refusal).end(refusal === 407 ? `I refuse ${credentials}` : '');
    const options = {
      host: '127.0.0.1',
      port: ports[hostname],
      path: pathname + search,
      method: incoming.method,
      headers,
    };
    const onward = request(options, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward).on('error', () => response.destroy());
  });
  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  server.on('connect', (incoming, socket) => {
    const [host] = incoming.url.split(':');
    const refusal = refusalOf(incoming, host);
    socket.on('error', () => {});
    if (host === 'hangs.test') return socket.resume().on('end', () => socket.end());
    if (refusal) return socket.resume().end(`HTTP/1.1 ${refusal} No\r\ncontent-length: 0\r\n\r\n`);
    const onward = connect(ports[host], '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
    socket
      .on('close', () => onward.destroy())
      .pipe(onward)
      .on('error', () => socket.destroy())
      .pipe(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => {
    for (const socket of sockets) socket.destroy();
    server.close();
  };
  later(close);
  const envWith = (password) => {
    const url = `http://me:${encodeURIComponent(password)}@127.0.0.1:${server.address().port}`;
    return { HTTPS_PROXY: url, http_proxy: url };
  };
  return { seen, sockets, close, env: envWith(PROXY_PASSWORD), wrongEnv: envWith('MARKER-wrong') };
}
