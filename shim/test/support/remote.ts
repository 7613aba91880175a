import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { later, WRAPPER } from './harness';
import { startReceiver } from './receiver';

/** Listens on loopback, and resolves to the origin. */
export async function listen(server, host = '127.0.0.1', scheme = 'http') {
  await once(server.listen(0, host), 'listening');
  later(() => server.close().closeAllConnections());
  return `${scheme}://${host.includes(':') ? `[${host}]` : host}:${server.address().port}`;
}

/** A listener for tests of HTTP itself. `handle` gets the response, the message and the request. */
export const scripted = (handle) => (request, response) =>
  void text(request).then((body) => handle(response, body ? JSON.parse(body) : {}, request));

export const serve = (handle) => listen(createServer(scripted(handle)));

export const JSON_TYPE = { 'content-type': 'application/json' };
export const STREAM_TYPE = { 'content-type': 'text/event-stream' };
export const done = ({ id }) =>
  JSON.stringify({ jsonrpc: '2.0', id, result: { content: [{ type: 'text', text: 'doné' }] } });

/** Runs `wrap --url`, and speaks to it by hand. */
export async function wrapUrl(url, { flags = [], env = {}, meta } = {}) {
  const receiver = await startReceiver();
  const args = [WRAPPER, 'wrap', '--endpoint', receiver.endpoint, '--url', url, ...flags];
  const child = spawn(process.execPath, args, { env });
  const closed = once(child, 'close');
  later(() => child.kill('SIGKILL') && closed);
  const host = { receiver, stderr: '', heard: [] };
  child.stderr.on('data', (chunk) => (host.stderr += chunk));
  const waiting = new Map();
  createInterface(child.stdout).on('line', (line) => {
    const message = JSON.parse(line);
    host.heard.push(message);
    waiting.get(message.id)?.(message);
  });
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  const ask = (method, params) =>
    new Promise((resolve) => {
      const id = waiting.size;
      waiting.set(id, resolve);
      send({ id, method, params: { ...params, _meta: meta } });
    });
  return Object.assign(host, {
    send,
    ask,
    initialize: () =>
      ask('initialize', {
        protocolVersion: '2025-11-25',
        capabilities: {},
        clientInfo: { name: 'raw', version: '1' },
      }),
    /** Resolves to the text of the result or of the error. */
    call: async (name, given) => {
      const { result, error } = await ask('tools/call', { name, arguments: given });
      return error?.message ?? result.content[0].text;
    },
  });
}
