/** Requests that leave HTTP. A WebSocket passes unread, and no other protocol is switched to. */
import { type IncomingMessage, type Server, STATUS_CODES } from 'node:http';
import { type Duplex, pipeline } from 'node:stream';
import { type HeaderList, headersForCaller, without } from './headers.js';
import type { Target, Upstream } from './upstream.js';

function headOf(firstLine: string, headers: HeaderList): Buffer {
  const lines = headers.map((text, at) => text + (at % 2 === 0 ? ': ' : '\r\n'));
  return Buffer.from(`${firstLine}\r\n${lines.join('')}\r\n`, 'latin1');
}

export const wantsWebSocket = ({ method, headers }: IncomingMessage): boolean =>
  method === 'GET' && headers.upgrade?.toLowerCase() === 'websocket';

export function refuseOn(socket: Duplex, status: number, message: string): void {
  const headers = [
    'Content-Type',
    'text/plain',
    'Content-Length',
    String(message.length),
    'Connection',
    'close',
  ];
  socket.on('error', () => {}).write(headOf(`HTTP/1.1 ${status} ${STATUS_CODES[status]}`, headers));
  socket.end(message, () => socket.destroy());
}

/** Java's client offers HTTP/2 with each request. Node has taken the socket away by now, so the request is read anew. */
export function declineUpgrade(server: Server, request: IncomingMessage, socket: Duplex, head: Buffer): void {
  const { method, url, httpVersion, rawHeaders } = request;
  socket.unshift(
    Buffer.concat([headOf(`${method} ${url} HTTP/${httpVersion}`, without(rawHeaders, /^upgrade$/i)), head]),
  );
  server.emit('connection', socket);
}

export function tunnel(
  upstream: Upstream,
  target: Target,
  request: IncomingMessage,
  socket: Duplex,
  head: Buffer,
): void {
  const headers = [...target.headers, 'Connection', 'Upgrade', 'Upgrade', 'websocket'];
  const onward = upstream.request('GET', { ...target, headers });
  const statusOf = (answer: IncomingMessage): string =>
    `HTTP/1.1 ${answer.statusCode} ${answer.statusMessage}`;
  socket.on('error', () => {}).on('close', () => onward.destroy());
  onward.on('upgrade', (answer, server, first) => {
    server.setTimeout(0).write(head);
    socket.write(Buffer.concat([headOf(statusOf(answer), answer.rawHeaders), first]));
    pipeline(socket, server, socket, () => socket.destroy());
  });
  onward.on('response', (answer) => {
    onward.off('error', refuse).on('error', () => {});
    socket.write(
      headOf(statusOf(answer), [...headersForCaller(answer, request, upstream.url), 'Connection', 'close']),
    );
    pipeline(answer, socket, () => socket.destroy());
  });
  const refuse = (): void => refuseOn(socket, 502, 'The proxy cannot reach the server');
  onward.on('error', refuse).end();
}
