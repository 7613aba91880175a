/** Installs the packages of test/frameworks, and runs programs that can import them. */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { later, WRAPPER } from '../../shim/test/support/harness';

const PACKAGE = path.resolve(import.meta.dirname, '../frameworks');
const LOCK = path.join(PACKAGE, 'package-lock.json');
const INSTALLED = path.join(PACKAGE, 'node_modules/.installed-lock.json');

/** Several of the frameworks report to their makers unless they are told not to. */
export const ENV = {
  PATH: `${path.dirname(process.execPath)}${path.delimiter}${process.env.PATH}`,
  DO_NOT_TRACK: '1',
  MASTRA_TELEMETRY_DISABLED: '1',
  OPENAI_AGENTS_DISABLE_TRACING: '1',
  LANGSMITH_TRACING: 'false',
  LANGCHAIN_TRACING_V2: 'false',
  NEXT_TELEMETRY_DISABLED: '1',
};

export async function installFrameworks() {
  if (existsSync(INSTALLED) && readFileSync(INSTALLED).equals(readFileSync(LOCK))) return;
  const flags = ['--ignore-scripts', '--no-audit', '--no-fund', '--prefer-offline'];
  await promisify(execFile)('npm', ['ci', '--prefix', PACKAGE, ...flags]);
  copyFileSync(LOCK, INSTALLED);
}

/** A user's project with these files. It lies where imports find the frameworks, and above them the built shim. */
export function makeProject(files) {
  const project = mkdtempSync(path.join(PACKAGE, 'node_modules/.project-'));
  later(() => rmSync(project, { recursive: true }));
  mkdirSync(path.join(project, 'node_modules/.bin'), { recursive: true });
  symlinkSync(WRAPPER, path.join(project, 'node_modules/.bin/tailwatch-mcp'));
  for (const [name, text] of Object.entries(files)) writeFileSync(path.join(project, name), text);
  return project;
}

/** Starts a program in a project. `output` collects what it writes. */
export function startIn(project, [command, ...args], env = {}) {
  const child = spawn(command, args, { cwd: project, env: { ...ENV, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (chunk) => (output[name] += chunk));
  const closed = once(child, 'close');
  later(() => child.kill() && closed);
  return { output, closed };
}
