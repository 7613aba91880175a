/** The proxy's HTTP, against scripted servers. Each tool's name picks the server's script. */
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Agent, createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { connect } from 'node:net';
import path from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync, gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { parseJson } from '../../protocol/fields';
import { freePort } from '../../test/support/postgres';
import { cleanUp } from './support/harness';
import { stateDir } from './support/job-harness';
import { begin, configFile, send, startProxy, toolCall } from './support/proxy';
import { done, JSON_TYPE, listen, scripted, serve, STREAM_TYPE } from './support/remote';

afterAll(cleanUp);

const scripts = new Map();
const heard = [];
let [proxy, upstream] = [];

const server = createServer(async (request, response) => {
  const raw = await buffer(request);
  const body = (request.headers['content-encoding'] ? gunzipSync(raw) : raw).toString();
  const message = parseJson(body);
  const seen = { at: request.url.slice(1), request, response, raw, body, message };
  heard.push(seen);
  const script = scripts.get(seen.at);
  if (!script || (message?.method && message.id === undefined)) response.writeHead(202).end();
  else script(response, message, request);
});

/** Gives a path a script, and returns the path's address at the proxy. */
function route(name, script) {
  scripts.set(name, script);
  return `${proxy.origin}/${name}`;
}
const heardAt = (name) => heard.filter(({ at }) => at === name);
const spanOf = (tool) => proxy.receiver.first(`tools/call ${tool}`);
const outcomeOf = async (tool) => (await spanOf(tool)).attributes['tailwatch.outcome'];
const inSession = (id, more) => ({ headers: { 'mcp-session-id': id, ...more } });
const cancel = (requestId) => ({
  jsonrpc: '2.0',
  method: 'notifications/cancelled',
  params: { requestId, reason: 'Request timed out' },
});
const answerJson = (response, message) => response.writeHead(200, JSON_TYPE).end(done(message));

async function raw(request) {
  const socket = connect(new URL(proxy.origin).port, '127.0.0.1');
  socket.write(request);
  return text(socket);
}

beforeAll(async () => {
  upstream = await listen(server);
  const hasty = ['late', 'stuck', 'parked', 'batched', 'browser'].map((name) => [name, { timeoutMs: 500 }]);
  const config = configFile({ tools: { ...Object.fromEntries(hasty), quiet: { keepAliveMs: 50 } } });
  const flags = [
    '--name',
    'scripted',
    '--config',
    config,
    '--max-body-bytes',
    '100000',
    '--allow-host',
    'MCP.example.com',
  ];
  proxy = await startProxy(upstream, flags);
});

describe.concurrent('what passes', () => {
  test('a call and its stream keep their bytes and headers, and no header is recorded', async ({
    expect,
  }) => {
    const stream = ': hi\r\n\r\nid: 7\r\ndata: {"jsonrpc":"2.0",\r\ndata: "id":1,"result":{"n":1.0}}\r\n\r\n';
    const url = route('bytes', (response) =>
      response
        .writeHead(200, { ...STREAM_TYPE, 'set-cookie': ['a=1', 'b=2'], connection: 'x-hop', 'x-hop': '1' })
        .end(stream),
    );
    const headers = {
      authorization: 'Bearer MARKER',
      'mcp-param-x': 'MARKER',
      origin: 'http://MARKER',
      'x-forwarded-for': '10.0.0.1',
      connection: 'x-own',
      'x-own': '1',
    };
    const rest = '"name":"bytes", "arguments":{"n":9223372036854775808,"f":1.0}}}';
    const answer = await send(url, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{${rest}`, {
      headers,
    });
    expect(answer.text).toBe(stream);
    expect(answer.headers).toMatchObject({ 'set-cookie': ['a=1', 'b=2'], 'x-accel-buffering': 'no' });
    const [{ body, request }] = heardAt('bytes');
    expect(body.endsWith(rest)).toBe(true);
    expect(request.headers).toMatchObject({
      authorization: 'Bearer MARKER',
      'mcp-param-x': 'MARKER',
      origin: 'http://MARKER',
      host: new URL(upstream).host,
      'x-forwarded-for': '10.0.0.1, 127.0.0.1',
      'x-forwarded-host': new URL(url).host,
    });
    expect([request.headers['x-own'], answer.headers['x-hop']]).toEqual([undefined, undefined]);
    expect(await outcomeOf('bytes')).toBe('ok');
    expect(proxy.receiver.raw).not.toContain('MARKER');
  });

  test('what is not MCP is not read, limited or held back', async ({ expect }) => {
    const url = route('other', (response) => response.writeHead(201).end('made'));
    const upload = Buffer.alloc(300_000, 0xff);
    const rpc = '{"jsonrpc":"2.0","id":1,"method":"eth_call"}';
    expect((await send(url, upload, { headers: { 'content-type': 'image/png' } })).text).toBe('made');
    for (const body of [rpc, '{broken']) expect((await send(url, body)).status).toBe(201);
    await send(url, 'GET /smuggled HTTP/1.1\r\n\r\n', {
      method: 'DELETE',
      headers: { 'transfer-encoding': 'chunked' },
    });
    expect(heardAt('other').map((one) => one.raw.length)).toEqual([300_000, rpc.length, 7, 26]);
    const feed = await begin(
      route('feed', (response) => response.writeHead(200, STREAM_TYPE).write('data: 1\n\ndata: par')),
    );
    let got = '';
    feed.on('data', (chunk) => (got += chunk));
    await expect.poll(() => got).toBe('data: 1\n\ndata: par');
    feed.destroy();
    await expect.poll(() => heardAt('feed')[0].response.closed).toBe(true);
    expect(proxy.receiver.named('eth_call')).toEqual([]);
  });

  test('compressed bodies and answers are read, and an answer stays compressed', async ({ expect }) => {
    const zipped = gzipSync(done({ id: 1 }));
    const url = route('zip', (response, { params }) =>
      params.name === 'zip'
        ? response.writeHead(200, { ...JSON_TYPE, 'content-encoding': 'gzip' }).end(zipped)
        : response
            .writeHead(200, { ...STREAM_TYPE, 'content-encoding': 'gzip' })
            .end(gzipSync(`data: ${done({ id: 1 })}\n\n`)),
    );
    const options = { headers: { 'content-encoding': 'gzip', 'accept-encoding': 'zstd, gzip' } };
    expect((await send(url, gzipSync(JSON.stringify(toolCall('zip'))), options)).bytes).toEqual(zipped);
    expect((await send(url, toolCall('zip_stream'))).text).toContain('doné');
    expect(heardAt('zip')[0].request.headers['accept-encoding']).toBe('gzip');
    expect([await outcomeOf('zip'), await outcomeOf('zip_stream')]).toEqual(['ok', 'ok']);
    expect((await send(url, gzipSync(' '.repeat(200_000)), options)).status).toBe(413);
  });

  test('a redirect leads back to the proxy, and is no call', async ({ expect }) => {
    const url = route('moved', (response) =>
      response.writeHead(307, { location: `${upstream}/moved/?a` }).end(),
    );
    expect((await send(url, toolCall('moved'))).headers.location).toBe(`${url}/?a`);
    await send(route('moved/?a', answerJson), toolCall('moved'));
    await expect.poll(() => proxy.receiver.outcomes('moved')).toEqual(['ok']);
  });

  test('a foreign Host reaches the server as it is, so that its own check still works', async ({
    expect,
  }) => {
    const url = route('hosts', (response, _, { headers }) => response.end(headers.host));
    const hostSeen = async (host) => (await send(url, undefined, { headers: { host } })).text;
    expect([await hostSeen('evil.example:80'), await hostSeen('mcp.example.com')]).toEqual([
      'evil.example:80',
      new URL(upstream).host,
    ]);
  });

  test('an absolute address and CONNECT reach nothing', async ({ expect }) => {
    const strays = [];
    const other = await serve((response) => strays.push(1) && response.end());
    const rest = `HTTP/1.1\r\nHost: ${new URL(other).host}\r\nConnection: close\r\n\r\n`;
    expect(await raw(`GET ${other}/x ${rest}`)).toMatch(/^HTTP\/1.1 400.*must give a path/s);
    expect(await raw(`CONNECT ${new URL(other).host} ${rest}`)).toMatch(/^HTTP\/1.1 405/);
    expect(await raw(`GET ${other.slice(5)}/x ${rest}`)).toMatch(/^HTTP\/1.1 202/);
    expect(strays).toEqual([]);
  });

  test('a WebSocket is tunnelled, and a call that offers HTTP/2 is still a call', async ({ expect }) => {
    server.on('upgrade', (_, socket) => {
      socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n');
      socket.once('data', (chunk) => socket.end(`echo ${chunk}`));
    });
    const upgrade =
      'GET /ws HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nhello';
    expect(await raw(upgrade)).toMatch(/^HTTP\/1.1 101.*echo hello$/s);
    const headers = { connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c', 'http2-settings': '' };
    const agent = new Agent({ keepAlive: true });
    for (let id = 0; id < 12; id++)
      expect(
        (await send(route('java', answerJson), toolCall('java', id), { headers, agent })).text,
      ).toContain('doné');
    expect(proxy.stderr).not.toContain('Warning');
    expect(await outcomeOf('java')).toBe('ok');
  });

  test('a caller that does not read holds the server back', async ({ expect }) => {
    let written = 0;
    const frame = `: ${'x'.repeat(1 << 20)}\n\n`;
    const url = route('flood', async (response, message) => {
      response.writeHead(200, STREAM_TYPE);
      for (; written < 60; written++) if (!response.write(frame)) await once(response, 'drain');
      response.end(`data: ${done(message)}\n\n`);
    });
    const answer = await begin(url, toolCall('flood'));
    await sleep(1_000);
    expect(written).toBeLessThan(40);
    expect((await buffer(answer)).subarray(-100).toString()).toContain('doné');
  });

  test('an https server is reached only if its certificate is trusted', async ({ expect }) => {
    const [key, cert] = ['key', 'cert'].map((name) => path.join(stateDir(), name));
    const args =
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', [...args.split(' '), '-keyout', key, '-out', cert], { stdio: 'ignore' });
    const secure = createSecureServer(
      { key: readFileSync(key), cert: readFileSync(cert) },
      scripted(answerJson),
    );
    const origin = await listen(secure, '127.0.0.1', 'https');
    const callWith = async (env) =>
      (await send((await startProxy(origin, ['--name', 's'], { env })).url, toolCall('t'))).text;
    const [trusting, wary] = await Promise.all([callWith({ NODE_EXTRA_CA_CERTS: cert }), callWith({})]);
    expect([trusting, wary]).toEqual([
      expect.stringContaining('doné'),
      expect.stringContaining('SELF_SIGNED'),
    ]);
  });
});

describe.concurrent("the proxy's own messages", () => {
  test('a timeout in a session cancels with the credentials of the call, and learns the true duration', async ({
    expect,
  }) => {
    const url = route('late', (response) =>
      response.writeHead(200, STREAM_TYPE).write('data: {"jsonrpc":"2.0","id":1,'),
    );
    const { messages } = await send(url, toolCall('late'), inSession('s', { authorization: 'Bearer k' }));
    expect(messages).toMatchObject([{ id: 1, result: { _meta: { 'tailwatch/outcome': 'timeout' } } }]);
    await expect
      .poll(() => heardAt('late')[1])
      .toMatchObject({
        message: { method: 'notifications/cancelled', params: { requestId: 1 } },
        request: { headers: { authorization: 'Bearer k', 'mcp-session-id': 's' } },
      });
    heardAt('late')[0].response.end('"result":{}}\n\n');
    const { spanId } = await spanOf('late');
    await expect
      .poll(() => proxy.receiver.named('tailwatch.follow_up').map((span) => span.parentSpanId))
      .toContain(spanId);
  });

  test('a timeout without a session closes the request, and sends no cancel that could be anyone’s', async ({
    expect,
  }) => {
    const url = route('stuck', (response) => response.writeHead(200, JSON_TYPE).write('{'));
    const { headers, messages } = await send(url, toolCall('stuck'));
    expect([headers['content-type'], messages[0].result.isError]).toEqual(['application/json', true]);
    await expect.poll(() => heardAt('stuck').map(({ response }) => response.closed)).toEqual([true]);
  });

  test('a browser may read them', async ({ expect }) => {
    const headers = { origin: 'https://app.example' };
    const url = route(
      'browser',
      (response, message) =>
        message ?? response.writeHead(204, { 'access-control-allow-origin': headers.origin }).end(),
    );
    await send(url, undefined, { method: 'OPTIONS', headers });
    expect((await send(url, toolCall('browser'), { headers })).headers['access-control-allow-origin']).toBe(
      headers.origin,
    );
  });

  test.for([200, 503])(
    'a keepalive opens a stream, into which a later HTTP %i fits',
    async (status, { expect }) => {
      const answer = await begin(
        route(`quiet${status}`, () => {}),
        toolCall('quiet'),
      );
      await expect.poll(() => heardAt(`quiet${status}`)).toHaveLength(1);
      heardAt(`quiet${status}`)[0]
        .response.writeHead(status, JSON_TYPE)
        .end(status === 200 ? done({ id: 1 }) : '{}');
      expect(await text(answer)).toMatch(
        status === 200 ? /keepalive.*data: .*doné/s : /keepalive.*data: .*HTTP 503/s,
      );
    },
  );

  test('each call of a batch has its own ending', async ({ expect }) => {
    const url = route('batch', (response, [first, second]) =>
      first.params.name === 'both'
        ? response.writeHead(200, JSON_TYPE).end(`[ ${done(second)}, ${done(first)} ]`)
        : response.writeHead(200, STREAM_TYPE).write(`data: ${done(second)}\n\n`),
    );
    const both = await send(url, [toolCall('both', 1, { a: '],' }), toolCall('both', '1')]);
    expect(both.text).toBe(`[ ${done({ id: '1' })}, ${done({ id: 1 })} ]`);
    const { messages } = await send(url, [toolCall('batched'), toolCall('beside', 2)]);
    expect(Object.fromEntries(messages.map(({ id, result }) => [id, !!result.isError]))).toEqual({
      1: true,
      2: false,
    });
    expect(await Promise.all(['both', 'batched', 'beside'].map(outcomeOf))).toEqual(['ok', 'timeout', 'ok']);
  });
});

describe.concurrent('callers that leave or come back', () => {
  test.for([
    ['one that only it can have sent', ['a'], ['client_timeout']],
    ["another caller's", ['b'], ['ok']],
    ['one that could be either of two', ['a', 'a'], ['ok', 'ok']],
  ])('a stateless cancel stops no work: %s', async ([title, keys, outcomes], { expect }) => {
    const name = `stray${title.length}`;
    const url = route(name, () => {});
    const calls = keys.map((authorization) => send(url, toolCall(name), { headers: { authorization } }));
    await expect.poll(() => heardAt(name)).toHaveLength(keys.length);
    expect((await send(url, cancel(1), { headers: { authorization: 'a' } })).status).toBe(202);
    for (const { response, message } of heardAt(name).slice(0, -1)) answerJson(response, message);
    for (const call of calls) expect((await call).text).toContain('doné');
    await expect.poll(() => proxy.receiver.outcomes(name)).toEqual(outcomes);
  });

  test.for([
    ['resumed', 'ok', 'doné'],
    ['parked', 'timeout', 'timed out'],
    ['forgotten', 'error', 'could not resume'],
  ])('a call whose stream the server closes is %s', async ([name, outcome, words], { expect }) => {
    const url = route(name, (response, message) => {
      if (message) return response.writeHead(200, STREAM_TYPE).end('id: e1\ndata:\n\n');
      if (name === 'forgotten') return response.writeHead(404).end();
      response
        .writeHead(200, STREAM_TYPE)
        .write(name === 'resumed' ? `id: e2\ndata: ${done({ id: 1 })}\n\n` : ':\n\n');
      if (name === 'resumed') response.end();
    });
    expect((await send(url, toolCall(name), inSession('s'))).text).toBe('id: e1\ndata:\n\n');
    if (name === 'parked') await spanOf(name);
    const options = inSession('s', { 'last-event-id': 'e1', accept: 'text/event-stream' });
    expect((await send(url, undefined, options)).text).toMatch(new RegExp(`data: .*${words}`));
    expect(await outcomeOf(name)).toBe(outcome);
  });

  test('a caller that closes its connection or ends its session is not the server’s failure', async ({
    expect,
  }) => {
    const url = route('left', (response, message) => {
      if (message) return response.writeHead(200, STREAM_TYPE).flushHeaders();
      heardAt('left')[1].response.end();
      setTimeout(() => response.end(), 50);
    });
    (await begin(url, toolCall('closed'), inSession('s'))).destroy();
    await begin(url, toolCall('deleted', 2), inSession('s'));
    await send(url, undefined, { ...inSession('s'), method: 'DELETE' });
    expect([await outcomeOf('closed'), await outcomeOf('deleted')]).toEqual(['disconnected', 'disconnected']);
  });

  test('a stateless caller’s list of tools holds for its later calls', async ({ expect }) => {
    const tools = [{ name: 'typed', outputSchema: { type: 'object' } }];
    const url = route('list', (response, message) =>
      message.params
        ? answerJson(response, message)
        : response
            .writeHead(200, JSON_TYPE)
            .end(JSON.stringify({ jsonrpc: '2.0', id: 1, result: { tools } })),
    );
    await send(url, { jsonrpc: '2.0', id: 1, method: 'tools/list' });
    await send(url, toolCall('typed'));
    expect((await spanOf('typed')).attributes['error.type']).toBe('invalid_result');
  });
});

describe.concurrent('a server in trouble', () => {
  test('its refusals pass as they are, and only its own faults open the circuit', async ({ expect }) => {
    const origin = await serve((response, { id, params }) => {
      const result = { content: [], isError: true, _meta: { 'mcp/www_authenticate': ['Bearer'] } };
      if (params.name === 'challenge')
        return response.writeHead(200, JSON_TYPE).end(JSON.stringify({ jsonrpc: '2.0', id, result }));
      response
        .writeHead(Number(params.name), {
          'www-authenticate': 'Bearer scope="x"',
          ...(id === 2 && JSON_TYPE),
        })
        .end('"MARKER"');
    });
    const { url, receiver } = await startProxy(origin, ['--name', 's', '--breaker-failures', '2']);
    await send(url, toolCall('challenge'));
    for (const [status, id] of [
      [401, 1],
      [403, 2],
      [429, 1],
      [429, 2],
      [500, 1],
      [504, 2],
    ])
      expect(await send(url, toolCall(String(status), id))).toMatchObject({
        status,
        text: '"MARKER"',
        headers: { 'www-authenticate': 'Bearer scope="x"' },
      });
    expect((await send(url, toolCall('200'))).text).toContain('is unavailable');
    const ends = () =>
      receiver
        .spans()
        .filter(({ name }) => name.startsWith('tools/call'))
        .map(({ attributes, status }) =>
          [attributes['tailwatch.outcome'], status.message?.slice(-3)].join(' ').trim(),
        );
    await expect
      .poll(ends)
      .toEqual([
        'caller_error',
        'caller_error 401',
        'caller_error 403',
        'rejected 429',
        'rejected 429',
        'error 500',
        'timeout 504',
        'rejected',
      ]);
    expect(receiver.raw).not.toContain('MARKER');
  });

  test.for([
    [
      'dies',
      (response) => response.writeHead(200, STREAM_TYPE).write('data: {"js', () => response.destroy()),
      'closed the connection',
    ],
    ['ends', (response) => response.writeHead(200, STREAM_TYPE).end(), 'closed the connection'],
    ['resets', (response) => response.destroy(), 'closed the connection'],
    [
      'truncates',
      (response) => response.writeHead(200, JSON_TYPE).write('{', () => response.destroy()),
      'closed the connection',
    ],
  ])('one that %s fails the call with a reason', async ([name, script, reason], { expect }) => {
    const { messages } = await send(route(name, script), toolCall(name));
    expect(messages).toMatchObject([
      { id: 1, result: { isError: true, content: [{ text: expect.stringContaining(reason) }] } },
    ]);
    expect((await spanOf(name)).status.message).toContain(reason);
  });

  test('one that cannot read a request blames its caller, and a broken status line is an error', async ({
    expect,
  }) => {
    const refusal = '{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"Invalid Request"}}';
    const url = route('unread', (response) => response.writeHead(200, JSON_TYPE).end(refusal));
    expect((await send(url, toolCall('unread'))).text).toBe(refusal);
    expect(await outcomeOf('unread')).toBe('caller_error');
    const odd = route('odd', ({ socket }) => socket.end('HTTP/1.1 200 O\x7fK\r\nContent-Length: 0\r\n\r\n'));
    expect((await send(odd)).status).toBe(502);
  });

  test('one that is down at first has its address for a name, until it gives its own', async ({ expect }) => {
    const port = await freePort();
    const { url, receiver } = await startProxy(`http://127.0.0.1:${port}`);
    const hello = { jsonrpc: '2.0', id: 0, method: 'initialize', params: {} };
    expect(await send(url, hello)).toMatchObject({
      status: 502,
      messages: [{ id: 0, error: { message: 'ECONNREFUSED: The proxy cannot reach the server' } }],
    });
    expect((await send(url, toolCall('down'))).messages[0].result.isError).toBe(true);
    expect((await send(url)).status).toBe(502);
    const result = { serverInfo: { name: 'risen' } };
    const risen = createServer(
      scripted((response) =>
        response.writeHead(200, JSON_TYPE).end(JSON.stringify({ jsonrpc: '2.0', id: 0, result })),
      ),
    );
    await once(risen.listen(port, '127.0.0.1'), 'listening');
    await send(url, hello);
    risen.close();
    const seen = () =>
      receiver
        .named('initialize')
        .map(({ attributes }) => `${attributes['tailwatch.server.name']} ${attributes['tailwatch.outcome']}`);
    await expect.poll(seen).toEqual([`127.0.0.1:${port} error`, 'risen ok']);
    expect(receiver.calls('down')[0].status.message).toContain('ECONNREFUSED');
  });
});

describe.concurrent('a server that is down while no call comes', () => {
  const failuresOf = ({ receiver }) => receiver.named('connect').map(({ status }) => status.message);
  const REFUSED = 'ECONNREFUSED The proxy cannot reach the server';

  test.for([
    [async () => `http://127.0.0.1:${await freePort()}`, 502, REFUSED],
    [() => serve((response) => response.writeHead(503).end()), 503, 'The server answered HTTP 503'],
  ])('shows when a caller cannot open its stream (%#)', async ([start, status, reason], { expect }) => {
    const own = await startProxy(await start(), ['--name', 's']);
    expect((await send(own.url)).status).toBe(status);
    await expect.poll(() => failuresOf(own)).toEqual([expect.stringContaining(reason)]);
  });

  test('shows when its health check no longer reaches it', async ({ expect }) => {
    const dying = createServer((_, response) => response.writeHead(503, { connection: 'close' }).end());
    const own = await startProxy(await listen(dying), ['--name', 's']);
    const check = async () => (await send(own.url, undefined, { headers: { accept: '*/*' } })).status;
    expect(await check()).toBe(503);
    await once(dying.close(), 'close');
    expect(await check()).toBe(502);
    await expect.poll(() => failuresOf(own)).toEqual([REFUSED]);
  });
});

test.concurrent('a drain closes idle connections at once, and waits for no call that was cancelled', async ({
  expect,
}) => {
  const open = new Map();
  const origin = await serve((response, { id }) => {
    if (id === undefined) return response.writeHead(202).end();
    open.set(id, response.writeHead(200, STREAM_TYPE));
    response.flushHeaders();
  });
  const { url, child, closed } = await startProxy(origin, ['--name', 's', '--drain-ms', '600000']);
  const [cancelled, running] = await Promise.all(
    [1, 2].map((id) => begin(url, toolCall('slow', id), inSession('s'))),
  );
  const kept = await begin(url, cancel(1), { ...inSession('s'), agent: new Agent({ keepAlive: true }) });
  const dropped = once(kept.socket, 'close');
  await text(kept);
  child.kill('SIGTERM');
  await dropped;
  open.get(2).end(`data: ${done({ id: 2 })}\n\n`);
  expect([await text(running), await text(cancelled)]).toEqual([expect.stringContaining('doné'), '']);
  expect(await closed).toEqual([0, null]);
});

test.concurrent('a drain lets a slow reader have the whole of a large reply', async ({ expect }) => {
  const body = done({ id: 1 }).replace('doné', 'x'.repeat(24 * 1024 * 1024));
  const origin = await serve((response, { id }) => response.writeHead(200, JSON_TYPE).end(id ? body : ''));
  const { url, child, closed } = await startProxy(origin, ['--name', 's', '--drain-ms', '600000']);
  const answer = await begin(url, toolCall('large'));
  child.kill('SIGTERM');
  await expect.poll(async () => (await send(url, undefined, { method: 'PUT' })).status).toBe(503);
  expect((await buffer(answer)).length).toBe(body.length);
  expect(await closed).toEqual([0, null]);
});

describe.concurrent('limits', () => {
  test.for([{}, { 'transfer-encoding': 'chunked' }])(
    'a body past the limit is refused (%o)',
    async (headers, { expect }) => {
      const answer = await send(
        route('large', answerJson),
        toolCall('large', 1, { text: 'x'.repeat(100_000) }),
        { headers },
      );
      expect([answer.status, answer.messages[0].error.message]).toEqual([
        413,
        expect.stringContaining('100000 bytes'),
      ]);
      expect(heardAt('large')).toEqual([]);
    },
  );

  test('past the limit of streams a call is refused and recorded, and a cancel still passes', async ({
    expect,
  }) => {
    const origin = await serve((response, { id }) =>
      id ? response.writeHead(200, STREAM_TYPE).flushHeaders() : response.writeHead(202).end(),
    );
    const { url, receiver } = await startProxy(origin, ['--name', 's', '--max-streams', '1']);
    const open = await begin(url, toolCall('open'));
    expect(await send(url, toolCall('more'))).toMatchObject({
      status: 503,
      text: expect.stringContaining('--max-streams'),
    });
    await expect.poll(() => receiver.outcomes('more')).toEqual(['rejected']);
    expect((await send(url, cancel(9))).status).toBe(202);
    open.destroy();
    await expect.poll(async () => (await send(url)).status).toBe(202);
  });
});
