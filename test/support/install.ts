/** Only an install outside the checkout shows what the packages really hold. */
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import { afterAll } from 'vitest';
import { cleanUp, later } from '../../shim/test/support/harness';
import { startDashboard } from './command';
import { many, request } from './spans';

export const ROOT = path.resolve(import.meta.dirname, '../..');
export const scratch = mkdtempSync(path.join(tmpdir(), 'tailwatch-install-'));
afterAll(async () => {
  await cleanUp();
  // There are tens of thousands of files, and on some disks removing them one by one takes minutes.
  await rm(scratch, { recursive: true });
}, 600_000);

// Without what the surrounding `npm test` and Vitest put there.
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_(?!config_(registry|cache))|NODE_ENV|VITEST)/.test(name),
  ),
);
export const run = async (cwd, command, ...args) =>
  (await promisify(execFile)(command, args, { cwd, env })).stdout;

export async function install(name, ...packages) {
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

export async function startInstalled(project, args, settings) {
  const dashboard = await startDashboard(args, {
    program: path.join(project, 'node_modules/.bin/tailwatch'),
    cwd: project,
    env: { TMPDIR: project, ...settings },
  });
  later(() => dashboard.stop());
  return dashboard;
}

export async function expectToServe(project, expect) {
  const dashboard = await startInstalled(project, ['--data', 'data']);
  await dashboard.send(request(many(3, { end: Date.now() })));
  const page = await (await fetch(`${dashboard.url}/servers/docs`)).text();
  expect(page).toContain('3 calls in 5 min');
  for (const asset of [/\/_next\/static\/[^"]+\.css/.exec(page)[0], '/downloads/tailwatch-mcp.tgz']) {
    expect((await fetch(dashboard.url + asset)).status).toBe(200);
  }
  await dashboard.stop();
}

export async function installPacked() {
  const tarball = (await run(ROOT, 'npm', 'pack', '--silent', '--pack-destination', scratch)).trim();
  return install('packed', path.join(scratch, tarball));
}
