import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { buffer, text } from 'node:stream/consumers';
import { afterEach, describe, expect, test } from 'vitest';
import { startGateway } from './support/gateway';
import { cleanUp, connect, later, spawnHttpServer, WRAPPER } from './support/harness';
import { stateDir } from './support/job-harness';
import { startReceiver } from './support/receiver';

afterEach(cleanUp);

const EVERYTHING = createRequire(import.meta.url).resolve(
  '@modelcontextprotocol/server-everything/dist/index.js',
);
const wrap = (receiver, ...flags) => [WRAPPER, 'wrap', '--endpoint', receiver.endpoint, ...flags];
const node = ['--', process.execPath];

async function run(flags, env = {}) {
  const receiver = await startReceiver();
  const child = spawn(process.execPath, wrap(receiver, ...flags), { env });
  child.stdin.on('error', () => {});
  const exited = once(child, 'exit');
  later(() => child.kill('SIGKILL') && exited);
  return { receiver, child, exited };
}
const script = (source, env) => run([...node, '-e', source], env);

function isRunning(pid) {
  try {
    process.kill(pid, 0);
    // A container may have nobody to reap it.
    return !/^\d+ \(.*\) Z/.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

test('server-everything answers the same behind the wrapper, and gets spans, progress, a deadline and a breaker', async () => {
  const receiver = await startReceiver();
  const flags = ['--timeout-ms', '2500', '--breaker-failures', '1'];
  const [bare, wrapped] = await Promise.all(
    [[EVERYTHING], [...wrap(receiver, ...flags), ...node, EVERYTHING]].map((args) =>
      connect({ sdk: 1, transport: 'stdio', args }),
    ),
  );
  const tour = async ({ client, call }) => [
    client.getServerVersion(),
    await client.listPrompts(),
    await call('echo', { message: 'MARKER é' }),
    await call('get-tiny-image'),
    await call('get-sum', { a: 'x' }),
  ];
  expect(await tour(wrapped)).toEqual(await tour(bare));

  const slow = await wrapped.call(
    'trigger-long-running-operation',
    { duration: 4, steps: 10 },
    { onprogress: () => {} },
  );
  expect(slow).toMatchObject({ isError: true, _meta: { 'tailwatch/outcome': 'timeout' } });
  expect((await wrapped.call('echo', { message: 'x' })).content[0].text).toMatch(
    /^Server ".*everything" is unavailable/,
  );
  await expect
    .poll(() => ['echo', 'get-sum', 'trigger-long-running-operation'].map(receiver.outcomes))
    .toEqual([['ok', 'rejected'], ['caller_error'], ['timeout']]);
  expect(receiver.calls('echo')[0].attributes).toMatchObject({
    'tailwatch.server.name': bare.client.getServerVersion().name,
    'tailwatch.client.name': 'test-agent',
  });
  expect(receiver.named('tailwatch.heartbeat').flatMap(({ events }) => events)).toContainEqual(
    expect.objectContaining({ 'tailwatch.progress.total': 10 }),
  );
  expect(receiver.raw).not.toContain('MARKER');
});

test.each([
  { sdk: 1, transport: 'stdio' },
  { sdk: 2, transport: 'modern-stdio' },
])(
  'on SDK $sdk the deadline reaches the handler, declared jobs count, and a server with its own shim nests',
  async (setup) => {
    const receiver = await startReceiver();
    const config = path.join(stateDir(), 'wrap.json');
    const jobs = [{ name: 'count', start: 'seen', get: 'echo', idPath: 'runs' }];
    writeFileSync(config, `\uFEFF${JSON.stringify({ tools: { act: { timeoutMs: 500 } }, jobs })}\r\n`);
    const through = [...wrap(receiver, '--name', 'outer', '--config', config), ...node];
    const { call, seen } = await connect({ ...setup, through, options: { endpoint: receiver.endpoint } });
    expect((await call('act', { how: 'hang' }))._meta['tailwatch/outcome']).toBe('timeout');
    await expect.poll(async () => (await seen()).aborts).toHaveLength(1);

    await expect.poll(() => receiver.calls('act')).toHaveLength(2);
    const [outer, inner] = receiver.calls('act').toSorted((a) => (a.attributes['tailwatch.proxy'] ? -1 : 1));
    expect([outer.attributes['tailwatch.server.name'], inner.parentSpanId]).toEqual(['outer', outer.spanId]);
    await expect
      .poll(() => receiver.calls('seen').map((span) => span.attributes['tailwatch.job.name']))
      .toContain('count');
  },
);

test('a server that never speaks MCP on stdio is named as such', async () => {
  const { child } = await script(
    'console.log("Listening on port 8000"); process.stdin.on("data", () => setTimeout(process.exit, 1500))',
  );
  child.stdin.write('{"jsonrpc":"2.0","id":1,"method":"initialize"}\n');
  expect(await text(child.stderr)).toContain('no MCP message on its standard output');
});

test('a reply that comes after the deadline is held back, and gives the true duration', async () => {
  const late = `require('readline').createInterface(process.stdin).on('line', (line) => {
    const { id } = JSON.parse(line);
    if (id === 2) for (const each of [1, 2]) console.log(JSON.stringify({ jsonrpc: '2.0', id: each, result: { content: [] } }));
  })`;
  const { receiver, child } = await run(['--timeout-ms', '100', ...node, '-e', late]);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  child.stdin.write('{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t"}}\n');
  expect(JSON.parse((await lines.next()).value)).toMatchObject({ id: 1, result: { isError: true } });
  child.stdin.write('{"jsonrpc":"2.0","id":2,"method":"ping"}\n');
  expect(JSON.parse((await lines.next()).value).id).toBe(2);
  expect((await receiver.first('tailwatch.follow_up')).ms).toBeGreaterThan(100);
});

test('what it does not understand passes byte for byte, however large, and so do stderr and the exit code', async () => {
  const echo =
    "console.error('to stderr', process.env.TAILWATCH_TOKEN); process.stdin.pipe(process.stdout); process.exitCode = 7";
  const { child, exited } = await script(echo, { TAILWATCH_TOKEN: 'MARKER' });
  const sent = Buffer.concat([
    Buffer.from(
      'not json\r\n\n[{"jsonrpc":"2.0"}]\n{ "jsonrpc":"2.0", "method":"x/y", "params":{"n":9007199254740993,"f":1.0} }\n',
    ),
    Buffer.from([0xff, 0xfe, 0x00, 0x0a]),
    Buffer.from(`{"jsonrpc":"2.0","id":"big","result":{"text":"${'é'.repeat(20_000_000)}"}}\nno line end`),
  ]);
  child.stdin.end(sent);
  const [output, errors] = await Promise.all([buffer(child.stdout), text(child.stderr)]);
  expect([output.equals(sent), errors, await exited]).toEqual([true, 'to stderr undefined\n', [7, null]]);
});

test('a call gains a traceparent, and loses nothing', async () => {
  const { child } = await script("process.stdin.on('data', (data) => process.stderr.write(data))");
  const errors = createInterface(child.stderr)[Symbol.asyncIterator]();
  for (const [id, meta] of ['', ',"_meta":{}', ',"_meta":{"progressToken":1}'].entries()) {
    const args = '"arguments":{"_meta":{"params":{}},"n":9007199254740993,"f":1.0,"s":"é"}';
    child.stdin.write(
      `{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":{"name":"t",${args}${meta}}}\n`,
    );
    const { value } = await errors.next();
    expect([value.includes(args), JSON.parse(value).params._meta.traceparent]).toEqual([
      true,
      expect.stringMatching(/^00-\w{32}-\w{16}-01$/),
    ]);
  }
});

test("a caller's traceparent and tracestate stay, and the wrapper's span is added to the state", async () => {
  const { child } = await script("process.stdin.on('data', (data) => process.stderr.write(data))");
  const [trace, parent] = ['ab'.repeat(16), 'cd'.repeat(8)];
  const line = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t", "arguments":{"tracestate":"vendor=1","f":1.0}, "_meta": {"traceparent": "00-${trace}-${parent}-01", "tracestate": "vendor=1"}}}`;
  child.stdin.write(`${line}\n`);
  const [received] = await once(createInterface(child.stderr), 'line');
  const link = new RegExp(`tailwatch=${parent}-${trace}-\\w{16},`);
  expect([JSON.parse(received).params._meta.tracestate, received.replace(link, '')]).toEqual([
    expect.stringMatching(link),
    line,
  ]);
});

test('a wrapper that exports nothing adds nothing', async () => {
  const echo = 'process.stdin.pipe(process.stdout)';
  const { child } = await script(echo, { OTEL_SDK_DISABLED: 'true' });
  const line = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t"}}\n';
  child.stdin.end(line);
  expect(await text(child.stdout)).toBe(line);
});

test('a server that has stopped reading does not stop the deadlines', async () => {
  const { child } = await run(['--timeout-ms', '100', ...node, '-e', 'setInterval(() => {}, 1e3)']);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  for (const id of [1, 2, 3]) {
    const params = { name: 't', arguments: { text: 'x'.repeat(2_000_000) } };
    child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id, method: 'tools/call', params })}\n`);
    expect(JSON.parse((await lines.next()).value)).toMatchObject({ id, result: { isError: true } });
  }
});

test('a server that hangs at its start is a failure to connect', async () => {
  const { child, receiver } = await script("process.stdin.on('data', () => setTimeout(console.error, 1200))");
  child.stdin.write('{"jsonrpc":"2.0","id":0,"method":"initialize","params":{}}\n');
  await once(child.stderr, 'data');
  child.stdin.end();
  expect((await receiver.first('connect')).status.message).toContain('had not answered');
});

describe('signals', () => {
  const FAMILY = `const { pid } = require('child_process').spawn(process.execPath, ['-e', "process.on('SIGTERM', () => {}); console.log(process.pid); setInterval(() => {}, 1e3)"], { stdio: ['ignore', 'inherit', 'ignore'] });
    process.on('SIGINT', () => process.exit(42)); console.log(process.pid); setInterval(() => {}, 1e3)`;

  test.each([
    ['SIGINT', [42, null]],
    ['SIGTERM', [null, 'SIGTERM']],
    ['SIGKILL', [null, 'SIGKILL']],
  ])('%s ends it as it ends the server, and leaves no descendant', async (signal, ending) => {
    const { child, exited } = await script(FAMILY);
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    const pids = [Number((await lines.next()).value), Number((await lines.next()).value)];
    child.kill(signal);
    expect(await exited).toEqual(ending);
    await expect.poll(() => pids.filter(isRunning)).toEqual([]);
  });
});

test.each([
  [['--', 'no-such-command'], 127, 'cannot start no-such-command: there is no such command'],
  [['--timeout-ms', '2s', '--', 'x'], 2, '--timeout-ms must be a whole number of 1 or more, not "2s"'],
  [['node', 'server.js'], 2, "put -- before the server's command"],
  [['--url', 'http://127.0.0.1:1', '--header', 'MARKER'], 2, "--header must look like 'Name: value'"],
])('%j is refused', async (flags, code, message) => {
  const { child, exited } = await run(flags);
  expect([await text(child.stderr), await exited]).toEqual([`tailwatch-mcp: ${message}\n`, [code, null]]);
});

describe.each([
  [{ sdk: 1, transport: 'stateful' }, 'stdio'],
  [{ sdk: 2, transport: 'stateless' }, 'stdio'],
  [{ sdk: 2, transport: 'modern' }, 'modern-stdio'],
])('--url in front of %j', (setup, transport) => {
  test('passes calls, progress and headers, keeps a deadline, and reports a 424', async () => {
    const receiver = await startReceiver();
    const backend = await spawnHttpServer({ ...setup, order: 'never' });
    const gateway = await startGateway(backend.url);
    const args = wrap(
      receiver,
      '--url',
      gateway.url,
      '--header',
      'Authorization: Bearer ${KEY}',
      '--timeout-ms',
      '2000',
    );
    const { call, seen } = await connect({ sdk: setup.sdk, transport, args, env: { KEY: 'MARKER-KEY' } });

    // Held at a gate, since the SDK drops progress that arrives together with the result.
    const heard = [];
    const rendering = call(
      'pages',
      { total: 1, gate: 'p' },
      { onprogress: ({ progress }) => heard.push(progress) },
    );
    await expect.poll(() => heard).toEqual([1]);
    await call('open', { gate: 'p1' });
    await rendering;
    expect((await call('act', { how: 'hang' }))._meta['tailwatch/outcome']).toBe('timeout');
    await expect.poll(async () => (await seen()).aborts).toHaveLength(1);
    gateway.statuses.push(424);
    expect((await call('echo', { value: 'a' })).content[0].text).toMatch(/^HTTP 424/);
    // A session that the server has forgotten is begun anew.
    if (setup.transport === 'stateful') {
      gateway.statuses.push(404, 503, 404);
      expect((await call('seen')).content[0].text).toMatch(/^HTTP 503/);
    }
    expect((await call('echo', { value: 'b' })).content[0].text).toBe('MARKER-RESULT b');

    await expect.poll(() => receiver.outcomes('echo')).toEqual(['error', 'ok']);
    expect(receiver.calls('echo')[0].attributes).toMatchObject({
      'tailwatch.server.name': 'fixture',
      'tailwatch.upstream.status': 424,
    });
    expect([[...gateway.keys], receiver.raw.includes('MARKER')]).toEqual([['Bearer MARKER-KEY'], false]);
  });
});
