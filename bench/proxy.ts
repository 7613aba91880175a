/** Calls through `tailwatch-mcp proxy`, beside a bare pass-through and npm's `mcp-proxy`, and its memory with open streams. */
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { freePort } from '../test/support/postgres';
import { nearestRank } from '../test/support/spans';
import { installPeer } from './support/peers';

const ROUNDS = Number(process.env.ROUNDS ?? 9);
const ROUND_MS = 1_000;
const WARM_UP = { calls: 20_000, longestMs: Number(process.env.WARM_UP_MS ?? 40_000) };
const CALLERS = 32;
const STREAMS = 2_000;
const SAMPLES = Number(process.env.SAMPLES ?? 4);
const SAMPLE_MS = 5_000;

const inBench = (file) => path.join(import.meta.dirname, file);
const PARTS = inBench('support/proxy-parts.mjs');
const MCP_PROXY = path.join(installPeer('mcp-proxy@6.11.8'), 'node_modules/mcp-proxy/dist/bin/mcp-proxy.mjs');

async function start(file, argsFor, nodeOptions = []) {
  const port = await freePort();
  const execArgv = [
    '--expose-gc',
    '--import',
    pathToFileURL(inBench('support/meter.mjs')).href,
    ...nodeOptions,
  ];
  const child = fork(file, argsFor(port).map(String), { execArgv, env: {}, stdio: 'ignore' });
  const isUp = () =>
    fetch(`http://127.0.0.1:${port}/v1/traces`).then(
      ({ body }) => body.cancel().then(() => true),
      () => false,
    );
  while (!(await isUp())) {
    if (child.exitCode !== null) throw new Error(`${file} ended with code ${child.exitCode}`);
    await sleep(100);
  }
  const measure = async (collects = false) => (child.send(collects), (await once(child, 'message'))[0]);
  return { port, measure };
}

function isWholeAnswer(text) {
  const [head, length] = /^.*?content-length: (\d+).*?\r\n\r\n/is.exec(text) ?? [];
  return head ? text.length >= head.length + Number(length) : text.endsWith('\r\n0\r\n\r\n');
}

/** A caller on a bare socket, since an HTTP client would cost as much as the proxy that it measures. */
async function openCaller(port, given) {
  const socket = connect(port, '127.0.0.1').setNoDelay().setEncoding('latin1');
  let [session, id, answer, waiter] = [given, 0, '', undefined];
  socket.on('data', (chunk) => {
    answer += chunk;
    if (waiter?.isWhole(answer)) waiter.resolve(answer);
  });
  const post = (message, isWhole = isWholeAnswer) =>
    new Promise((resolve) => {
      [answer, waiter] = ['', { isWhole, resolve }];
      const body = JSON.stringify({ jsonrpc: '2.0', ...message });
      socket.write(
        `POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:${port}\r\nContent-Type: application/json\r\n` +
          'Accept: application/json, text/event-stream\r\nMcp-Protocol-Version: 2025-11-25\r\n' +
          `${session ? `Mcp-Session-Id: ${session}\r\n` : ''}Content-Length: ${body.length}\r\n\r\n${body}`,
      );
    });
  if (!given) {
    const params = {
      protocolVersion: '2025-11-25',
      capabilities: {},
      clientInfo: { name: 'bench', version: '1' },
    };
    [, session] = /mcp-session-id: (\S+)/i.exec(await post({ id: id++, method: 'initialize', params }));
    await post({ method: 'notifications/initialized' });
  }
  return {
    socket,
    async call() {
      const text = await post({
        id: id++,
        method: 'tools/call',
        params: { name: 'echo', arguments: { query: 'status of order 17' } },
      });
      if (!text.includes('"done"')) throw new Error(`A call failed: ${text}`);
    },
    async hold() {
      const params = { name: 'hold', _meta: { progressToken: 1 } };
      await post({ id: id++, method: 'tools/call', params }, (text) => text.includes('progress'));
      socket.removeAllListeners('data').resume();
    },
  };
}

async function round({ callers, measure }, ms, most = Infinity) {
  const [before, began] = [await measure(), performance.now()];
  let calls = 0;
  await Promise.all(
    callers.map(async ({ call }) => {
      for (; performance.now() - began < ms && calls < most; calls++) await call();
    }),
  );
  const perSecond = (1_000 * calls) / (performance.now() - began);
  return { calls, perSecond, cpuUs: ((await measure()).cpuUs - before.cpuUs) / calls };
}

const server = await start(PARTS, (port) => ['server', port]);
const origin = `http://127.0.0.1:${server.port}`;
const guards = ['--timeout-ms', 600_000, '--breaker'];
const cases = {
  'node:http': await start(PARTS, (port) => ['bare', port, server.port]),
  'tailwatch-mcp proxy': await start(
    inBench('../shim/dist/cli.js'),
    (port) => ['proxy', '--listen', port, '--upstream', origin, '--endpoint', origin, ...guards],
    process.env.PROXY_NODE_OPTIONS?.split(' '),
  ),
  'mcp-proxy': await start(MCP_PROXY, (port) => [
    '--host',
    '127.0.0.1',
    '--port',
    port,
    '--server',
    'stream',
    '--no-eventStore',
    '--',
    process.execPath,
    PARTS,
    'stdio',
  ]),
};
// Each takes thousands of calls to reach its speed, so the table says how many it got.
await Promise.all(
  Object.values(cases).map(async (one) => {
    one.callers = await Promise.all(Array.from({ length: CALLERS }, () => openCaller(one.port)));
    one.warmUp = (await round(one, WARM_UP.longestMs, WARM_UP.calls)).calls;
  }),
);

// In turns, so that a change in the machine's speed meets every case alike.
const rounds = [];
while (rounds.length < ROUNDS) {
  const results = {};
  for (const [name, one] of Object.entries(cases)) results[name] = await round(one, ROUND_MS);
  rounds.push(results);
}
const median = (read) => nearestRank(rounds.map(read), 50);
const ours = 'tailwatch-mcp proxy';
console.table(
  Object.keys(cases).map((name) => {
    const ratios = rounds.map((one) => one[ours].perSecond / one[name].perSecond);
    return {
      through: name,
      'warm-up calls': cases[name].warmUp,
      'calls a second': Math.round(median((one) => one[name].perSecond)),
      'µs of CPU a call': Math.round(median((one) => one[name].cpuUs)),
      'ours ÷ this, in calls': nearestRank(ratios, 50).toFixed(2),
      'its range': `${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)}`,
      'this ÷ ours, in CPU': median((one) => one[name].cpuUs / one[ours].cpuUs).toFixed(2),
    };
  }),
);

const { port, measure } = cases[ours];
const memory = {};
const sample = async (when) => {
  const { heapMb, residentMb } = await measure(true);
  memory[when] = { 'heap, MB': heapMb.toFixed(1), 'resident, MB': Math.round(residentMb) };
};
await sample('before');
const holders = [];
while (SAMPLES > 0 && holders.length < STREAMS) {
  const more = await Promise.all(Array.from({ length: 250 }, () => openCaller(port, randomUUID())));
  await Promise.all(more.map((caller) => caller.hold()));
  holders.push(...more);
}
for (let at = 1; at <= SAMPLES; at++) {
  await sleep(SAMPLE_MS);
  await sample(`${STREAMS} streams, after ${(at * SAMPLE_MS) / 1_000} s`);
}
for (const { socket } of holders) socket.destroy();
await sleep(3_000);
await sample('after their callers left');
console.table(memory);
process.exit();
