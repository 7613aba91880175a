/** Follows docs/getting-started.md. The code, the commands and the expected words are all read from the page. */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { afterAll, expect, test } from 'vitest';
import { cleanUp, later } from '../shim/test/support/harness';
import { startDashboard } from './support/command';

const ROOT = path.resolve(import.meta.dirname, '..');
const PAGE = readFileSync(path.join(ROOT, 'docs/getting-started.md'), 'utf8');
const DEFAULT_URL = 'http://127.0.0.1:4318';
const env = { PATH: `${path.dirname(process.execPath)}${path.delimiter}${process.env.PATH}` };
const patiently = { interval: 500, timeout: 120_000 };

afterAll(cleanUp);

const matchesOf = (pattern) => [...PAGE.matchAll(pattern)].map((match) => match[1]);
const blocksIn = (language) => matchesOf(new RegExp(`^\`\`\`${language}\n(.*?)\n\`\`\`$`, 'gms'));
const run = (cwd, program, ...args) => promisify(execFile)(program, args, { cwd, env });

/** Stands in for `npm install`, so that no registry is needed: it unpacks the tarball and links the rest. */
async function installOffline(project, [tarball, ...packages]) {
  const shim = path.join(project, 'node_modules/tailwatch-mcp');
  mkdirSync(shim, { recursive: true });
  await run(project, 'tar', '-xzf', tarball, '-C', shim, '--strip-components=1');
  const { dependencies } = JSON.parse(readFileSync(path.join(shim, 'package.json'), 'utf8'));
  for (const name of [...packages, ...Object.keys(dependencies)]) {
    const link = path.join(project, 'node_modules', name);
    mkdirSync(path.dirname(link), { recursive: true });
    symlinkSync(path.join(ROOT, 'node_modules', name), link);
  }
}

/** The agent gets a process group of its own, so that a signal reaches its server too, as Ctrl-C does. */
function startAgent(project, command) {
  const [program, ...args] = command.split(' ');
  const child = spawn(program, args, { cwd: project, env, detached: true });
  // The server shares this pipe, so `closed` waits for both processes.
  child.stderr.pipe(process.stderr);
  const lines = [];
  createInterface(child.stdout).on('line', (line) => lines.push(line));
  const closed = once(child, 'close');
  const interrupt = () => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGINT');
    return closed;
  };
  later(interrupt);
  return { lines, interrupt };
}

test('the walk-through leads to the alert, the advice and the tuned timeout that it promises', async () => {
  const [start, setUp, firstRun, secondRun] = blocksIn('sh');
  const [welcome, timedOut, summary, raise, change, keep] = matchesOf(/^> (.+)$/gm);
  const [success] = matchesOf(/every line says `(.+?)`/g);
  const scratch = mkdtempSync(path.join(tmpdir(), 'tailwatch-tour-'));
  later(() => rmSync(scratch, { recursive: true }));

  const flags = /^npm start -- (.+)$/.exec(start)[1].split(' ');
  flags[flags.indexOf('--port') + 1] = '0';
  flags[flags.indexOf('--data') + 1] = path.join(scratch, 'data');
  const dashboard = await startDashboard(flags);
  later(() => dashboard.stop());
  const onFreePort = (text) => {
    // Without the address, the shim would report to whatever has the default port.
    expect(text).toContain(DEFAULT_URL);
    return text.replaceAll(DEFAULT_URL, dashboard.url);
  };
  const textOf = async (route) =>
    (await (await fetch(dashboard.url + route)).text()).replace(/<script.*?<\/script>|<[^>]*>/gs, '');
  expect(await textOf('/')).toContain(welcome);

  const [commands, packages] = onFreePort(setUp).split('\nnpm install ');
  const project = (await run(scratch, 'sh', '-ec', `${commands}\npwd`)).stdout.trim().split('\n').at(-1);
  await installOffline(project, packages.split(' '));
  const [serverFile, agentFile] = matchesOf(/Save this as `(.+?)`/g).map((name) => path.join(project, name));
  const [serverCode, agentCode] = blocksIn('js');
  writeFileSync(serverFile, onFreePort(serverCode));
  writeFileSync(agentFile, agentCode);

  const first = startAgent(project, firstRun);
  await expect.poll(() => first.lines, patiently).toContainEqual(expect.stringContaining(timedOut));
  const firing = async () => (await dashboard.get('/api/v1/alerts')).alerts;
  await expect.poll(firing, patiently).toMatchObject([{ server: 'weather', rule: 'timeout_spike' }]);
  await expect.poll(() => textOf('/'), patiently).toMatch(new RegExp(summary.replace(/\d+/g, '[\\d,.]+')));
  expect(await textOf('/')).toContain('Failing');

  await expect.poll(() => textOf('/tuning'), patiently).toContain(raise);
  await first.interrupt();

  const [before, after] = blocksIn('diff')[0]
    .split('\n')
    .map((line) => line.slice(1));
  writeFileSync(serverFile, onFreePort(serverCode).replace(before, after));
  const second = startAgent(project, secondRun);
  const [{ id }] = await firing();
  await expect.poll(() => textOf(`/alerts/${id}`), patiently).toContain(change);
  // The earlier timeouts are in the same samples, so p99 is known only once slow calls have finished.
  const advice = async () => (await dashboard.get('/api/v1/advice')).advice[0];
  await expect.poll(async () => (await advice()).p99Ms, patiently).toBeGreaterThan(2_900);
  expect(await advice()).toMatchObject({ auto: true, limitMs: 4_000 });
  await expect.poll(() => textOf('/tuning'), patiently).toContain(keep);
  // A busy machine can start a slow call before the first advice arrives, so only the later lines are checked.
  const seen = second.lines.length;
  await expect.poll(() => second.lines.length, patiently).toBeGreaterThan(seen + 10);
  expect(new Set(second.lines.slice(seen))).toEqual(new Set([success]));
}, 300_000);
