import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { later, WRAPPER } from './harness';
import { stateDir } from './job-harness';

/** Runs `tailwatch-mcp proxy` on a free port. Without an `endpoint`, it reports to a receiver of its own. */
export async function startProxy(upstream, flags = [], { env = {}, endpoint } = {}) {
  // The receiver needs Vitest, which a browser test cannot load.
  const receiver = endpoint ? undefined : await (await import('./receiver')).startReceiver();
  const { origin, pathname } = new URL(upstream);
  const args = ['proxy', '--endpoint', endpoint ?? receiver.endpoint, '--listen', '0', '--upstream', origin];
  const child = spawn(process.execPath, [WRAPPER, ...args, ...flags], { env });
  const closed = once(child, 'close');
  later(() => child.kill('SIGKILL') && closed);
  const proxy = { child, closed, receiver, stderr: '' };
  await new Promise((resolve, reject) => {
    child.stderr.on('data', (chunk) => (proxy.stderr += chunk).includes('listening on') && resolve());
    void closed.then(() => reject(new Error(proxy.stderr)));
  });
  const [, own] = /listening on (\S+)/.exec(proxy.stderr);
  return Object.assign(proxy, { origin: own, url: own + pathname });
}

export const MCP_HEADERS = {
  'content-type': 'application/json',
  accept: 'application/json, text/event-stream',
};

export const toolCall = (name, id = 1, args = {}) => ({
  jsonrpc: '2.0',
  id,
  method: 'tools/call',
  params: { name, arguments: args },
});

/** Resolves as soon as the head of the answer has come. Unlike `fetch`, it sends any header and decodes nothing. */
export function begin(url, body, { headers, ...options } = {}) {
  const bytes =
    body === undefined || typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body);
  const settings = {
    method: body === undefined ? 'GET' : 'POST',
    headers: { ...MCP_HEADERS, ...headers },
    agent: false,
    ...options,
  };
  return new Promise((resolve, reject) => request(url, settings, resolve).on('error', reject).end(bytes));
}

export async function send(url, body, options) {
  const answer = await begin(url, body, options);
  const bytes = await buffer(answer);
  const text = bytes.toString();
  const lines = /event-stream/.test(answer.headers['content-type'])
    ? (text.match(/(?<=^data: ?)[{[].*/gm) ?? [])
    : [text];
  return {
    status: answer.statusCode,
    headers: answer.headers,
    bytes,
    text,
    get messages() {
      return lines.flatMap((line) => JSON.parse(line));
    },
  };
}

export function configFile(options) {
  const file = path.join(stateDir(), 'config.json');
  writeFileSync(file, JSON.stringify(options));
  return file;
}
