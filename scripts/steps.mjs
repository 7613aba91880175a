/** What a bare clone needs before anything can run. It uses no dependency, since none is installed yet. */
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import path from 'node:path';

export const root = path.resolve(import.meta.dirname, '..');

/** Runs a fixed command line with the project's tools on PATH, and exits if it fails. */
export function run(command, env = {}) {
  const PATH = `${path.join(root, 'node_modules', '.bin')}${path.delimiter}${process.env.PATH}`;
  const options = { cwd: root, shell: true, stdio: 'inherit', env: { ...process.env, PATH, ...env } };
  const { status } = spawnSync(command, options);
  if (status === 0) return;
  console.error(`Failed: ${command}`);
  process.exit(status ?? 1);
}

function digest(inputs) {
  const hash = createHash('sha256');
  const add = (file) => {
    const full = path.join(root, file);
    if (statSync(full).isDirectory())
      for (const name of readdirSync(full).toSorted()) add(path.join(file, name));
    else if (!file.endsWith('.test.ts')) hash.update(file).update(readFileSync(full));
  };
  inputs.forEach(add);
  return hash.digest('hex');
}

/** Does `work` unless its outputs exist and its inputs are as they were when it last succeeded. */
export async function ifStale({ stamp, inputs, outputs }, work) {
  const file = path.join(root, stamp);
  const current = digest(inputs);
  const complete = [stamp, ...outputs].every((output) => existsSync(path.join(root, output)));
  if (complete && readFileSync(file, 'utf8') === current) return;
  await work();
  writeFileSync(file, current);
}

export function install() {
  // npm keeps a record of what it installed, whoever ran it.
  const installed = path.join(root, 'node_modules', '.package-lock.json');
  const versions = (file) => JSON.parse(readFileSync(file, 'utf8')).packages;
  const present = existsSync(installed) ? versions(installed) : {};
  const wanted = Object.entries(versions(path.join(root, 'package-lock.json')));
  const complete = wanted.every(
    ([name, { version, optional, devOptional }]) =>
      !name.includes('node_modules') ||
      (present[name] ? present[name].version === version : optional || devOptional),
  );
  if (!complete) run('npm ci --include=dev --ignore-scripts --no-audit --no-fund');
}
