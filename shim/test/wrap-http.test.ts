import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { connect as connectTcp } from 'node:net';
import { networkInterfaces } from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import { brotliCompressSync, createGzip, deflateSync, gzipSync } from 'node:zlib';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { afterEach, describe, expect, test } from 'vitest';
import { cleanUp, connect, later, WRAPPER } from './support/harness';
import { stateDir } from './support/job-harness';
import { startReceiver } from './support/receiver';
import { done, JSON_TYPE, listen, scripted, serve, STREAM_TYPE, wrapUrl } from './support/remote';

afterEach(cleanUp);

const run = promisify(execFile);
const answer = (response, message) => response.writeHead(200, JSON_TYPE).end(done(message));
const preload = (source) => ({ NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(source)}` });
const HAS_IPV6 = Object.values(networkInterfaces())
  .flat()
  .some(({ address }) => address === '::1');

describe('timers', () => {
  test('a quiet call outlasts the time at which fetch gives up', async () => {
    const held = [];
    const url = await serve((response, message) => {
      const isStream = message.params.name === 'stream';
      if (isStream) response.writeHead(200, STREAM_TYPE).flushHeaders();
      held.push(() => (isStream ? response.end(`data: ${done(message)}\n\n`) : answer(response, message)));
    });
    const env = { NODE_OPTIONS: `--import=${new URL('support/fast-timers.mjs', import.meta.url).href}` };
    const { call } = await wrapUrl(url, { env, flags: ['--timeout-ms', '600000'] });
    const calls = Promise.all([call('json'), call('stream')]);
    await expect.poll(() => held).toHaveLength(2);

    // The same requests through fetch, one after the other, show that the wrapper has waited twice its limit.
    const control = `for (const name of ['json', 'stream'])
      await fetch('${url}', { method: 'POST', body: JSON.stringify({ params: { name } }) })
        .then((response) => response.text()).catch((error) => console.log(error.cause.code))`;
    const { stdout } = await run(process.execPath, ['--input-type=module', '-e', control], { env });
    expect(stdout).toBe('UND_ERR_HEADERS_TIMEOUT\nUND_ERR_BODY_TIMEOUT\n');
    for (const release of held) release();
    expect(await calls).toEqual(['doné', 'doné']);
  });

  test.runIf(process.platform === 'linux')(
    'a server that is slow to connect is reached, though its other address refuses',
    async () => {
      // Until its input ends it accepts nothing, and Linux ignores connections past the backlog.
      const source = `const server = require('http').createServer((_, response) => response.end('${done({ id: 0 })}'));
        server.listen({ port: 0, host: '127.0.0.1', backlog: 1 }, () => {
          fs.writeSync(1, String(server.address().port));
          fs.readFileSync(0);
        })`;
      const server = spawn(process.execPath, ['-e', source]);
      later(() => server.kill('SIGKILL'));
      const port = Number((await once(server.stdout, 'data'))[0]);
      // One of them also holds the port at the other address, where nothing listens.
      const fillers = [{}, { localAddress: '127.0.0.2', localPort: port }].map((local) =>
        connectTcp({ host: '127.0.0.1', port, ...local }).on('error', () => {}),
      );
      await Promise.all(fillers.map((socket) => once(socket, 'connect')));
      later(() => fillers.map((socket) => socket.destroy()));

      const env = preload(`import dns from "node:dns";
        const addresses = [{ address: "127.0.0.1", family: 4 }, { address: "127.0.0.2", family: 4 }];
        dns.lookup = (name, options, found) => { console.error("lookup"); setImmediate(found, null, addresses); }`);
      const host = await wrapUrl(`http://localhost:${port}`, { env });
      const calling = host.call('t');
      await expect.poll(() => host.stderr).toBe('lookup\nlookup\n');
      server.stdin.end();
      expect(await calling).toBe('doné');
    },
  );

  test('a session is renewed for as long as the call waits', async () => {
    let sessions = 0;
    const url = await serve((response, message, { headers }) => {
      if (message.id === undefined) return response.writeHead(202).end();
      if (message.method !== 'initialize')
        return headers['mcp-session-id'] === '2' ? answer(response, message) : response.writeHead(404).end();
      response.setHeader('mcp-session-id', ++sessions);
      setTimeout(answer, sessions === 2 ? 300 : 0, response, message);
    });
    const env = preload(`const { setTimeout: slow } = globalThis;
      globalThis.setTimeout = (callback, ms, ...args) => slow(callback, ms === 30000 ? 1 : ms, ...args);
      AbortSignal.timeout = ((real) => (ms) => real(ms === 30000 ? 1 : ms))(AbortSignal.timeout)`);
    const { initialize, call } = await wrapUrl(url, { env });
    await initialize();
    expect([await Promise.all([call('a'), call('b')]), sessions]).toEqual([['doné', 'doné'], 2]);
  });

  test('a session outlives a refusal that only mentions sessions, and a renewal that fails is tried again', async () => {
    let [opened, live] = [0, undefined];
    const url = await serve((response, message, { headers }) => {
      const refuse = (status, code, text) =>
        response
          .writeHead(status, JSON_TYPE)
          .end(JSON.stringify({ jsonrpc: '2.0', id: message.id, error: { code, message: text } }));
      if (message.id === undefined) return response.writeHead(202).end();
      if (message.method === 'initialize')
        return ++opened === 2
          ? refuse(200, -32603, 'starting')
          : answer(response.setHeader('mcp-session-id', (live = `${opened}`)), message);
      if (headers['mcp-session-id'] !== live) return refuse(400, -32000, 'No valid session ID');
      return message.params.name === 'bad'
        ? refuse(400, -32602, 'session_name is required')
        : answer(response, message);
    });
    const { initialize, call } = await wrapUrl(url);
    await initialize();
    await call('bad');
    expect(opened).toBe(1);
    live = 'forgotten';
    expect([await call('t'), await call('t'), opened]).toEqual([
      expect.stringContaining('starting'),
      'doné',
      3,
    ]);
  });

  test('a stream that stays open after a notification holds up no call', async () => {
    const url = await serve((response, message) =>
      message.id === undefined
        ? response.writeHead(200, STREAM_TYPE).flushHeaders()
        : answer(response, message),
    );
    const { initialize, send, call } = await wrapUrl(url, { flags: ['--timeout-ms', '20000'] });
    await initialize();
    send({ method: 'notifications/initialized' });
    expect(await call('t')).toBe('doné');
  });
});

describe('answers', () => {
  test('may be compressed, also as a stream, and share one connection', async () => {
    const packers = { gzip: gzipSync, deflate: deflateSync, br: brotliCompressSync };
    const sockets = new Set();
    let finish;
    const url = await serve((response, message, { socket }) => {
      sockets.add(socket);
      const { name } = message.params;
      if (name in packers)
        return response
          .writeHead(200, { ...JSON_TYPE, 'content-encoding': name })
          .end(packers[name](`\uFEFF${done(message)}`));
      if (name === 'plain') return response.writeHead(200, STREAM_TYPE).end(`data: ${done(message)}\n\n`);
      const zip = createGzip();
      zip.pipe(response.writeHead(200, { ...STREAM_TYPE, 'content-encoding': 'gzip' }));
      zip.write('data: {"jsonrpc":"2.0","method":"notifications/message"}\n\n');
      zip.flush();
      finish = () => zip.end(`data: ${done(message)}\n\n`);
    });
    const { call, heard } = await wrapUrl(url);
    for (const name of ['plain', ...Object.keys(packers)]) expect(await call(name)).toBe('doné');
    const streaming = call('stream');
    await expect.poll(() => heard.at(-1).method).toBe('notifications/message');
    finish();
    expect([await streaming, sockets.size]).toEqual(['doné', 1]);
  });

  test('go on where the server closed their stream', async () => {
    const url = await serve((response, _, { headers }) =>
      response
        .writeHead(200, STREAM_TYPE)
        .end(
          headers['last-event-id'] === 'a' ? `data: ${done({ id: 0 })}\n\n` : 'retry: 5\nid: a\ndata:\n\n',
        ),
    );
    expect(await (await wrapUrl(url)).call('t')).toBe('doné');
  });

  test('that are broken give errors that name the cause, and the wrapper lives on', async () => {
    const ways = {
      cut: (response) => response.writeHead(200, STREAM_TYPE).write(': wait\n\n', () => response.destroy()),
      dropped: (response) => response.destroy(),
      empty: (response) => response.writeHead(200, STREAM_TYPE).end(),
      corrupt: (response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end('no gzip'),
      refused: (response) =>
        response.writeHead(401, { 'content-encoding': 'gzip' }).end(gzipSync('denied').subarray(0, 12)),
      fine: answer,
    };
    const { call, send } = await wrapUrl(
      await serve((response, message) => ways[message.params.name](response, message)),
    );
    const texts = [];
    for (const name of Object.keys(ways)) {
      send({ method: 'notifications/any', params: { name } });
      texts.push(await call(name));
    }
    expect(texts).toEqual([
      'ECONNRESET: aborted',
      'ECONNRESET: socket hang up',
      'The server closed the connection without an answer',
      'Z_DATA_ERROR: incorrect header check',
      'HTTP 401. Trying again will not help: tell the user.',
      'doné',
    ]);
  });
});

describe('addresses', () => {
  test('https trusts NODE_EXTRA_CA_CERTS, and no stranger', async () => {
    const [key, cert] = ['key', 'cert'].map((name) => path.join(stateDir(), `${name}.pem`));
    const flags = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
    await run('openssl', [...flags.split(' '), '-keyout', key, '-out', cert]);
    const server = createSecureServer({ key: readFileSync(key), cert: readFileSync(cert) }, scripted(answer));
    const url = await listen(server, '127.0.0.1', 'https');
    expect(await (await wrapUrl(url, { env: { NODE_EXTRA_CA_CERTS: cert } })).call('t')).toBe('doné');
    expect(await (await wrapUrl(url)).call('t')).toMatch(/self.signed certificate/);
  });

  test.runIf(HAS_IPV6)('IPv6 works', async () => {
    const url = await listen(createServer(scripted(answer)), '::1');
    expect(await (await wrapUrl(url)).call('t')).toBe('doné');
  });

  test('a server that has gone is reported by its code', async () => {
    const server = createServer();
    const { call, receiver } = await wrapUrl(await listen(server));
    server.close();
    expect(await call('t')).toContain('ECONNREFUSED');
    expect((await receiver.first('tools/call t')).status.message).toContain('ECONNREFUSED');
  });
});

describe('redirects', () => {
  const KEY = ['--header', 'X-Key: MARKER-KEY'];

  test.each([301, 307, 308])(
    'a %i within the origin is followed with the method and headers',
    async (status) => {
      const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => 'one' });
      const server = new McpServer({ name: 'moved', version: '1' });
      server.registerTool('t', {}, () => ({ content: [{ type: 'text', text: 'done' }] }));
      await server.connect(transport);
      const arrived = new Set();
      const origin = await listen(
        createServer((request, response) => {
          if (request.url === '/mcp') return void response.writeHead(status, { location: 'mcp/' }).end();
          arrived.add(`${request.method} ${request.url} ${request.headers['x-key']}`);
          void transport.handleRequest(request, response);
        }),
      );
      const { endpoint } = await startReceiver();
      const args = [WRAPPER, 'wrap', '--endpoint', endpoint, '--url', `${origin}/mcp`, ...KEY];
      const { client, call } = await connect({ sdk: 1, transport: 'stdio', args });
      expect((await call('t')).content[0].text).toBe('done');
      await expect.poll(() => arrived.size).toBe(2);
      await client.close();
      await expect
        .poll(() => arrived)
        .toEqual(new Set(['POST', 'GET', 'DELETE'].map((method) => `${method} /mcp/ MARKER-KEY`)));
    },
  );

  test('any other is refused with its cause, and nothing goes to its target', async () => {
    const strays = [];
    const other = await serve((response, _, { url }) => strays.push(url) && response.end());
    let loops = 0;
    const origin = await serve((response, { params }, { url }) => {
      if (url !== '/') strays.push(url);
      if (params.name === 'loop') loops++;
      const { status = 307, ...headers } = params.arguments;
      response.writeHead(status, headers).end();
    });
    const host = await wrapUrl(origin, { flags: KEY });
    const { call } = host;
    expect(await call('t', { location: `${other}/mcp?key=MARKER` })).toBe(
      `The server redirected (HTTP 307) to another origin, ${other}, which must not get the request or its ` +
        'headers unasked. If that is the server, give its address to --url',
    );
    expect(await call('t', { location: origin.replace('http', 'https') })).toContain(
      'another origin, https:',
    );
    expect(await call('t', { location: origin.replace('//', '//a:MARKER@') })).toContain(
      'a user or a password',
    );
    for (const status of [302, 303])
      expect(await call('t', { status, location: '/MARKER' })).toContain('turn the POST into a GET');
    for (const location of [undefined, 'http://['])
      expect(await call('t', { location })).toContain('no valid address');
    expect(await call('loop', { location: '/' })).toBe('The server redirected more than 5 times in a row');
    expect([strays, loops, JSON.stringify(host.heard).includes('MARKER')]).toEqual([[], 6, false]);
    await expect.poll(() => host.stderr).toBe(`tailwatch-mcp: a redirect to ${other}/mcp was not followed\n`);
  });
});

describe('a server on the old SSE transport', () => {
  async function oldServer(postStatus) {
    const streams = [];
    const url = await listen(
      createServer((request, response) => {
        const stream = streams.find(({ sessionId }) => request.url.endsWith(sessionId));
        if (stream) return void stream.handlePostMessage(request, response);
        // Some open the stream whatever the method.
        if (request.method === 'POST' && postStatus !== 200) return void response.writeHead(postStatus).end();
        const server = new McpServer({ name: 'old', version: '1' });
        server.registerTool('who', {}, () => ({
          content: [{ type: 'text', text: server.server.getClientVersion().name }],
        }));
        server.registerTool('hang', {}, () => new Promise(() => {}));
        server.registerTool('die', {}, () => new Promise(() => response.destroy()));
        streams.push(new SSEServerTransport('/post', response));
        void server.connect(streams.at(-1));
      }),
    );
    return { url, streams };
  }

  test.each([
    [405, 1, 'stdio'],
    [400, 1, 'stdio'],
    [200, 1, 'stdio'],
    [404, 2, 'modern-stdio'],
  ])('that answers a POST with %i is reached by SDK %i', async (status, sdk, transport) => {
    const receiver = await startReceiver();
    const args = [WRAPPER, 'wrap', '--endpoint', receiver.endpoint, '--url', (await oldServer(status)).url];
    const { call } = await connect({ sdk, transport, args });
    expect((await call('who')).content[0].text).toBe('test-agent');
    expect((await receiver.first('tools/call who')).attributes['tailwatch.server.name']).toBe('old');
  });

  test('has deadlines, and a new session after its stream has broken', async () => {
    const { url, streams } = await oldServer(405);
    const host = await wrapUrl(url, { flags: ['--timeout-ms', '1500'] });
    await host.initialize();
    expect(await host.call('hang')).toContain('timed out');
    expect(await host.call('die')).toBe('The server closed the connection without an answer');
    expect([await host.call('who'), streams.length]).toEqual(['raw', 2]);
  });

  test('cannot send the messages to another origin', async () => {
    const strays = [];
    const other = await serve((response) => strays.push(1) && response.end());
    const url = await serve((response, _, { method }) =>
      method === 'GET'
        ? response.writeHead(200, STREAM_TYPE).write(`event: endpoint\ndata: ${other}/post\n\n`)
        : response.writeHead(405).end(),
    );
    expect((await (await wrapUrl(url)).initialize()).error.message).toContain('another origin');
    expect(strays).toEqual([]);
  });

  test('is not looked for when a server only refuses the modern protocol', async () => {
    const methods = [];
    const url = await serve(
      (response, _, { method }) => methods.push(method) && response.writeHead(400).end(),
    );
    const { error } = await (await wrapUrl(url)).ask('server/discover');
    expect([error.message, methods]).toEqual([expect.stringMatching(/^HTTP 400/), ['POST']]);
  });

  test('is not blamed for a wrong path', async () => {
    const { initialize } = await wrapUrl(await serve((response) => response.writeHead(404).end('Not found')));
    expect((await initialize()).error.message).toMatch(/^HTTP 404/);
  });
});
