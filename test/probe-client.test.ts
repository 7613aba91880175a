/** One probe, against real servers of every kind and against broken ones. */
import { execFileSync } from 'node:child_process';
import { createServer as createTlsServer } from 'node:https';
import { createServer as createTcpServer } from 'node:net';
import { afterAll, describe, expect, test, vi } from 'vitest';
import { Connection } from '../lib/ingest/probes/connection';
import { runProbe } from '../lib/ingest/probes/run-probe';
import { cleanUp, later } from '../shim/test/support/harness';
import { JSON_TYPE, listen, serve, STREAM_TYPE } from '../shim/test/support/remote';
import { freePort } from './support/postgres';
import { probeOf, startProbed } from './support/probed';

afterAll(cleanUp);

const SEARCH = { tool: 'search', arguments: '{"query":"ping"}' };
const failureOf = async (url, more?: object) => (await runProbe(probeOf(url, more))).failure;

describe.concurrent.each([
  [1, 'stateful', 'initialize'],
  [1, 'stateless', 'initialize'],
  [1, 'sse', 'sse'],
  [2, 'stateful', 'initialize'],
  [2, 'stateless', 'initialize'],
  [2, 'modern', 'discover'],
  [2, 'modern only', 'discover'],
])('on SDK %i over %s HTTP', (sdk, transport, handshake) => {
  test('a probe passes with its headers, and leaves no session or socket', async ({ expect }) => {
    const server = await startProbed({ sdk, transport });
    const probe = probeOf(server.url, { headers: { authorization: 'Bearer MARKER' } });
    const passed = { failure: undefined, tools: 2, handshake };
    expect(await runProbe(probe)).toMatchObject(passed);
    expect(server.calls).toEqual([]);
    // What worked last time may be wrong by now.
    for (const first of ['initialize', 'sse'])
      if (transport !== 'modern' && (first !== 'sse' || transport !== 'stateless'))
        expect(await runProbe({ ...probe, ...SEARCH }, first)).toMatchObject(passed);
    expect(await runProbe({ ...probe, ...SEARCH }, handshake)).toMatchObject(passed);
    expect(new Set(server.calls)).toEqual(new Set(['ping']));
    expect(server.requests.filter(({ headers }) => headers.authorization !== 'Bearer MARKER')).toEqual([]);
    await expect.poll(() => [server.sessions.size, server.sockets.size]).toEqual([0, 0]);
  });

  test('a tool that fails, is missing or hangs fails the probe, which still tidies up', async ({
    expect,
  }) => {
    const server = await startProbed({ sdk, transport });
    expect(await failureOf(server.url, { tool: 'search', arguments: '{"query":"MARKER fail"}' })).toEqual({
      kind: 'tool_error',
      reason: 'the tool search answered with an error',
    });
    expect((await failureOf(server.url, { tool: 'gone' })).reason).toBe(
      'bad answer: the server lists no tool named gone',
    );
    await expect
      .poll(async () => (await failureOf(server.url, { tool: 'hang', timeoutMs: 1_500 })).reason)
      .toBe('timeout: no answer to the call to hang within 1.5 s');
    await expect.poll(() => [server.sessions.size, server.sockets.size]).toEqual([0, 0]);
  });
});

const reply = (response, { id }, body) =>
  response.writeHead(200, JSON_TYPE).end(JSON.stringify({ jsonrpc: '2.0', id, ...body }));
const HELLO = {
  protocolVersion: '2025-06-18',
  capabilities: { tools: {} },
  serverInfo: { name: 'a', version: '1' },
};

/** A legacy server that shakes hands well, crashes on a method that it does not know, and lists its tools with `list`. */
const listing = (list) => (response, message) => {
  if (message.method === 'initialize') reply(response, message, { result: HELLO });
  else if (message.method === 'tools/list') list(response, message);
  else response.writeHead(message.id === undefined ? 202 : 500).end();
};

function flood(response) {
  const chunk = `: ${'x'.repeat(1e6)}\n\n`;
  const write = () => response.write(chunk);
  response.writeHead(200, STREAM_TYPE).on('drain', write);
  write();
}

const NO_REPLY = 'bad answer: tools/list got no valid MCP reply';

test.concurrent.for([
  [
    'a 401',
    (r) => r.writeHead(401).end('MARKER'),
    "HTTP 401: the probe's credentials are missing or refused",
  ],
  ['a 404', (r) => r.writeHead(404).end('MARKER'), 'HTTP 404 in answer to the handshake'],
  ['a 503', (r) => r.writeHead(503, 'MARKER').end(), 'HTTP 503 in answer to the handshake'],
  ['a web page', (r) => r.end('<p>MARKER'), 'bad answer: the handshake got no valid MCP reply'],
  ['a 202', (r) => r.writeHead(202).end(), 'bad answer: the handshake got no valid MCP reply'],
  ['a status outside HTTP', (r) => r.writeHead(999).end(), 'HTTP 999 in answer to the handshake'],
  ['a reset', (r) => r.destroy(), 'the connection broke before the answer'],
  [
    'an error',
    listing((r, message) => reply(r, message, { error: { code: -32603, message: 'MARKER' } })),
    'bad answer: tools/list ended in error -32603',
  ],
  [
    'a list that is none',
    listing((r, message) => reply(r, message, { result: { tools: 'MARKER' } })),
    NO_REPLY,
  ],
  ['a reply to another id', listing((r) => reply(r, { id: 7 }, { result: { tools: [] } })), NO_REPLY],
  ['a stream with no reply', listing((r) => r.writeHead(200, STREAM_TYPE).end('data: MARKER\n\n')), NO_REPLY],
  [
    'a stream that breaks',
    listing((r) => r.writeHead(200, STREAM_TYPE).write(': a\n\n', () => r.destroy())),
    'the connection broke before the answer',
  ],
  ['an endless answer', listing(flood), 'bad answer: it is over 8 MB'],
  [
    'endless pages',
    listing((r, message) => reply(r, message, { result: { tools: [], nextCursor: message.id } })),
    NO_REPLY,
  ],
  [
    'a crash at server/discover',
    listing((r, message) => reply(r, message, { result: { tools: [] } })),
    undefined,
  ],
])('%s is worded without the server’s text', async ([, handle, reason], { expect }) => {
  expect((await failureOf(await serve(handle)))?.reason).toBe(reason);
});

test('a server that ignores server/discover passes, and a handshake that hangs is not tried first again', async () => {
  const rest = listing((response, message) => reply(response, message, { result: { tools: [] } }));
  const url = await serve(
    (response, message) => message.method?.includes('discover') || rest(response, message),
  );
  const probe = probeOf(url, { timeoutMs: 1_000 });
  await expect.poll(() => runProbe(probe)).toMatchObject({ failure: undefined, handshake: 'initialize' });
  expect(await runProbe(probe, 'discover')).toMatchObject({
    failure: { kind: 'timeout' },
    handshake: undefined,
  });
});

test('a closed port, a bad certificate and another protocol each have their reason', async () => {
  expect(await failureOf(`http://127.0.0.1:${await freePort()}/`)).toEqual({
    kind: 'refused',
    reason: 'the connection was refused',
  });
  const args = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=a -keyout -';
  const pem = execFileSync('openssl', args.split(' '), { stdio: ['ignore', 'pipe', 'ignore'] });
  expect(
    await failureOf(await listen(createTlsServer({ key: pem, cert: pem }), '127.0.0.1', 'https')),
  ).toEqual({
    kind: 'tls',
    reason: 'TLS failed: its certificate is self-signed',
  });
  expect((await failureOf((await serve(() => {})).replace('http', 'https'))).kind).toBe('tls');
  const other = createTcpServer((socket) =>
    socket
      .on('error', () => {})
      .resume()
      .end('SSH-2.0\r\n'),
  );
  await new Promise((resolve) => other.listen(0, '127.0.0.1', resolve));
  later(() => other.close());
  expect((await failureOf(`http://127.0.0.1:${other.address().port}`)).reason).toBe(
    'bad answer: it is not HTTP',
  );
});

test('a name is looked up through the channels’ guard, before any socket connects', async () => {
  const faults = [];
  const url = new URL('http://probed.invalid/');
  const unknown = (_name, _options, done) => done(Object.assign(new Error('MARKER'), { code: 'ENOTFOUND' }));
  const connection = new Connection(url, {}, (fault) => faults.push(fault.message), unknown);
  await expect(connection.fetch(url)).rejects.toThrow();
  connection.close();
  expect(faults).toEqual(['DNS does not know its name']);
});

test('a redirect is followed within the origin, and nothing reaches another', async () => {
  const [server, other] = [await startProbed(), await startProbed()];
  const redirect = (location) => (request, response) =>
    request.url === '/mcp' && response.writeHead(307, { location }).end();
  server.before = redirect('/mcp/');
  expect(await failureOf(server.url.replace('//', '//me:p%40ss@'))).toBeUndefined();
  expect(server.requests.at(-1).headers.authorization).toBe(`Basic ${btoa('me:p@ss')}`);
  server.before = redirect(`${other.url}?MARKER`);
  expect((await failureOf(server.url)).reason).toBe(
    'HTTP 307 in answer to the handshake, a redirect that is not followed',
  );
  // The older transport names the address for its messages itself.
  server.before = ({ method }, response) =>
    method === 'GET'
      ? response.writeHead(200, STREAM_TYPE).write(`event: endpoint\ndata: ${other.url}\n\n`) || true
      : response.writeHead(405).end();
  expect((await failureOf(server.url)).kind).toBe('bad_answer');
  expect(other.requests).toEqual([]);
});

test('a session is ended even if it came with a refusal, and a server that will not end one still passes', async () => {
  const ended = [];
  const rest = listing((response, message) => reply(response, message, { result: { tools: [] } }));
  const url = await serve((response, message, { method, headers }) => {
    if (method === 'DELETE') return ended.push(headers['mcp-session-id']);
    if (!headers['mcp-session-id']) response.setHeader('mcp-session-id', message.method);
    return message.method === 'server/discover' ? response.writeHead(400).end() : rest(response, message);
  });
  expect(await failureOf(url)).toBeUndefined();
  expect(new Set(ended)).toEqual(new Set(['initialize', 'server/discover']));
});

test.for(['sse', 'stateful', 'modern'])(
  'no timer outlives a probe over %s, however it ends',
  async (transport) => {
    const server = await startProbed({ sdk: transport === 'modern' ? 2 : 1, transport });
    const [set, cleared] = [vi.spyOn(globalThis, 'setTimeout'), vi.spyOn(globalThis, 'clearTimeout')];
    const timeoutMs = 987;
    await failureOf(server.url, { timeoutMs, ...SEARCH });
    await failureOf(server.url, { timeoutMs, tool: 'hang' });
    server.before = ({ method }, response) =>
      method === 'GET' || transport !== 'sse' || response.writeHead(405).end();
    expect((await failureOf(server.url, { timeoutMs })).reason).toBe(
      'timeout: no answer to the handshake within 987 ms',
    );
    const own = set.mock.results
      .filter((_, at) => set.mock.calls[at][1] % timeoutMs === 0)
      .map(({ value }) => value);
    const left = own.filter((timer) => !cleared.mock.calls.flat().includes(timer));
    vi.restoreAllMocks();
    expect([own.length > 3, left.length]).toEqual([true, 0]);
    await expect.poll(() => server.sockets.size).toBe(0);
  },
);
