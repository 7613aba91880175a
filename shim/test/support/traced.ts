import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import { later } from './harness';

export const EVERYWHERE = ['clients', 'front', 'back'];

/** A directory that goes when the test ends. */
export function scratchDirectory() {
  const directory = mkdtempSync(path.join(tmpdir(), 'tailwatch-shim-'));
  later(() => rmSync(directory, { recursive: true }));
  return directory;
}

/** Runs a program with a home of its own, which is where its jobs are kept. */
export const runNode = (args, env = {}) =>
  promisify(execFile)(process.execPath, args, { env: { HOME: scratchDirectory(), ...env } });

/** The spans that the application's own tracer exports, each under the names of its ancestors and without ids. */
export async function runTracedApp(setup, env) {
  const program = path.join(import.meta.dirname, 'traced-app.mjs');
  const { stdout, stderr } = await runNode([program, JSON.stringify(setup)], env);
  const byId = new Map(JSON.parse(stdout).map((span) => [span.id, span]));
  const pathOf = (span) =>
    span ? `${span.parent ? `${pathOf(byId.get(span.parent))} > ` : ''}${span.name}` : 'NOT EXPORTED';
  const spans = Array.from(byId.values(), (span) => ({
    ...span,
    id: undefined,
    parent: undefined,
    path: pathOf(span),
  }));
  return { spans: spans.toSorted((a, b) => a.path.localeCompare(b.path)), stderr };
}
