/** Only an install outside the checkout shows what the packages really hold. */
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { chromium } from '@playwright/test';
import { Webhook } from 'standardwebhooks';
import { afterAll, test } from 'vitest';
import playwright from '../../playwright.config';
import { cleanUp, later } from '../../shim/test/support/harness';
import { startReceiver } from '../../shim/test/support/receiver';
import { startDashboard } from '../support/command';
import { SECRET, startListener } from '../support/listener';
import { many, request } from '../support/spans';

const ROOT = path.resolve(import.meta.dirname, '../..');
let afterBillingFired;
// The build keeps both cores busy, so it waits for the quiet minutes in which the demo's alert resolves.
const billingFired = new Promise((resolve) => (afterBillingFired = resolve));
const scratch = mkdtempSync(path.join(tmpdir(), 'tailwatch-install-'));
afterAll(async () => {
  await cleanUp();
  rmSync(scratch, { recursive: true });
});

// Without what the surrounding `npm test` and Vitest put there.
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_(?!config_(registry|cache))|NODE_ENV|VITEST)/.test(name),
  ),
);
const run = async (cwd, command, ...args) => (await promisify(execFile)(command, args, { cwd, env })).stdout;

async function install(name, ...packages) {
  const project = path.join(scratch, name);
  mkdirSync(project);
  writeFileSync(path.join(project, 'package.json'), '{ "private": true }');
  await run(
    project,
    'npm',
    'install',
    '--prefer-offline',
    '--no-audit',
    '--no-fund',
    '--allow-git=all',
    ...packages,
  );
  return project;
}

async function startInstalled(project, args, settings) {
  const dashboard = await startDashboard(args, {
    program: path.join(project, 'node_modules/.bin/tailwatch'),
    cwd: project,
    env: { TMPDIR: project, ...settings },
  });
  later(() => dashboard.stop());
  return dashboard;
}

async function expectToServe(project, expect) {
  const dashboard = await startInstalled(project, ['--data', 'data']);
  await dashboard.send(request(many(3, { end: Date.now() })));
  const page = await (await fetch(`${dashboard.url}/servers/docs`)).text();
  expect(page).toContain('3 calls in 5 min');
  for (const asset of [/\/_next\/static\/[^"]+\.css/.exec(page)[0], '/downloads/tailwatch-mcp.tgz']) {
    expect((await fetch(dashboard.url + asset)).status).toBe(200);
  }
  await dashboard.stop();
}

async function expectToFindTheDeploy(link, expect) {
  const browser = await chromium.launch(playwright.use.launchOptions);
  later(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 375, height: 700 }, hasTouch: true });
  page.setDefaultTimeout(120_000);
  await page.goto(link);
  await page.getByText(/^\d+% of timeouts are on 1\.4\.1, which has/).waitFor();
  await page.getByRole('link', { name: 'See these timeouts' }).tap();
  await page.waitForURL(/\/calls\?.*version=1\.4\.1/);
  await page.getByRole('link', { name: 'place_order' }).first().tap();
  expect(await page.getByRole('region', { name: 'Attributes' }).textContent()).toContain('Version1.4.1');
  expect(await page.getByRole('main').textContent()).toContain('The server’s deadline cut it off after 2');
  await browser.close();
}

test.concurrent('installed from its tarball, the dashboard serves and the demo tells its story', async ({
  expect,
  onTestFinished,
}) => {
  onTestFinished(afterBillingFired);
  const tarball = (await run(ROOT, 'npm', 'pack', '--silent', '--pack-destination', scratch)).trim();
  const project = await install('packed', path.join(scratch, tarball));
  await expectToServe(project, expect);

  const hook = await startListener();
  const demo = await startInstalled(project, ['demo'], {
    TAILWATCH_WEBHOOK_URL: hook.url,
    TAILWATCH_WEBHOOK_SECRET: SECRET,
  });
  const fleet = async () =>
    Object.fromEntries((await demo.get('/api/v1/servers')).servers.map((server) => [server.name, server]));
  const patiently = { interval: 1_000, timeout: 120_000 };
  await expect
    .poll(
      async () =>
        Object.values(await fleet()).filter((server) => server.liveInstances > 0 && server.syntheticUntil),
      patiently,
    )
    .toHaveLength(13);
  await expect
    .poll(async () => (await fleet()).crm.status.reason, patiently)
    .toMatch(/open on 1 of 2 instances.*HTTP 424/);
  await expect
    .poll(async () => (await demo.get('/api/v1/jobs?server=reports')).jobs[0]?.message, patiently)
    .toMatch(/^page \d+ of 10$/);
  expect((await demo.get('/api/v1/servers/browser/advice')).advice).toContainEqual(
    expect.objectContaining({ name: 'navigate', verdict: 'hangs' }),
  );
  await expect
    .poll(async () => (await demo.get('/api/v1/servers/everything')).toolCircuits, patiently)
    .toMatchObject([{ caller: 'planner' }]);

  const link = () => hook.requests.find(({ json }) => json.data.server === 'checkout')?.json.data.url;
  await expect.poll(link, patiently).toBeDefined();
  await expectToFindTheDeploy(link(), expect);

  afterBillingFired();
  await expect
    .poll(() => hook.about('billing'), { ...patiently, timeout: 300_000 })
    .toEqual(['alert.firing', 'alert.resolved']);
  const paged = hook.requests.flatMap(({ body, headers }) => {
    const { data } = new Webhook(SECRET).verify(body, headers);
    return data.servers ?? data.server;
  });
  expect(
    paged.filter((name) => !['billing', 'checkout', 'crm', 'browser', 'music', 'everything'].includes(name)),
  ).toEqual([]);

  expect(await demo.stop('SIGINT')).toEqual([0, null]);
  expect(readdirSync(project).filter((name) => name.startsWith('tailwatch-demo'))).toEqual([]);
});

test.concurrent('installed from a git URL, it builds itself and serves', async ({ expect }) => {
  await billingFired;
  // A repository of the files as they are now, committed or not.
  const repository = path.join(scratch, 'repository');
  const files = (
    await run(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard')
  ).split('\0');
  for (const file of files.filter((name) => name && existsSync(path.join(ROOT, name))))
    cpSync(path.join(ROOT, file), path.join(repository, file));
  await run(repository, 'git', 'init');
  await run(repository, 'git', 'add', '.');
  await run(
    repository,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@localhost',
    '-c',
    'commit.gpgsign=false',
    'commit',
    '-m',
    'test',
  );
  const project = await install('cloned', `git+${pathToFileURL(repository).href}`);
  await expectToServe(project, expect);
  expect(existsSync(path.join(project, 'node_modules/tailwatch/dist/examples/demo/server.js'))).toBe(true);
});

test.concurrent("the shim's tarball works and type-checks from ESM and CommonJS, and brings no Next", async ({
  expect,
}) => {
  const project = await install(
    'shim',
    path.join(ROOT, 'public/downloads/tailwatch-mcp.tgz'),
    '@modelcontextprotocol/sdk@1.32.3',
  );
  expect(
    ['next', 'react', '@modelcontextprotocol/server'].filter((name) =>
      existsSync(path.join(project, 'node_modules', name)),
    ),
  ).toEqual([]);

  const wrapper = path.join(project, 'node_modules/.bin/tailwatch-mcp');
  expect(await run(project, wrapper, 'wrap', '--', 'echo', 'through')).toBe('through\n');

  const receiver = await startReceiver();
  const imports = {
    McpServer: '@modelcontextprotocol/sdk/server/mcp.js',
    Client: '@modelcontextprotocol/sdk/client/index.js',
    InMemoryTransport: '@modelcontextprotocol/sdk/inMemory.js',
    'instrument, reporter, toToolError': 'tailwatch-mcp',
  };
  const header = (line) => Object.entries(imports).map(line).join('\n');
  const esm = header(([names, from]) => `import { ${names} } from '${from}';`);
  const body = `
    const server = instrument(new McpServer({ name: 's', version: '1' }), { endpoint: '${receiver.endpoint}' });
    server.registerTool('t', {}, (extra) => reporter(extra).progress({ progress: 1 }).then(() => toToolError('no')));
    const [near, far] = InMemoryTransport.createLinkedPair();
    const client = new Client({ name: 'c', version: '1' });
    void server.connect(far).then(() => client.connect(near)).then(() => client.callTool({ name: 't' }));`;
  const sources = {
    'a.mjs': esm,
    'b.cjs': header(([names, from]) => `const { ${names} } = require('${from}');`),
    'c.mts': esm,
    'd.cts': esm,
  };
  for (const [file, start] of Object.entries(sources)) writeFileSync(path.join(project, file), start + body);

  for (const file of ['a.mjs', 'b.cjs']) await run(project, process.execPath, file);
  await expect.poll(() => receiver.outcomes('t')).toEqual(['error', 'error']);
  const tsc = path.join(ROOT, 'node_modules/.bin/tsc');
  expect(
    await run(project, tsc, '--noEmit', '--strict', '--skipLibCheck', '--module', 'node16', 'c.mts', 'd.cts'),
  ).toBe('');
});
