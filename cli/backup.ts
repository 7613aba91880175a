import { randomBytes } from 'node:crypto';
import { open, readlink, rename, rm, stat } from 'node:fs/promises';
import path from 'node:path';
import type { Writable } from 'node:stream';
import { plural } from '../lib/model/format';
import { exportBackup } from '../lib/store/backup/export';
import { importBackup } from '../lib/store/backup/import';
import type { Command } from './config';
import type { Cleanups } from './serve';
import { openDatabase } from './storage';

type BackupCommand = Extract<Command, { file: unknown }>;

interface Target {
  output: Writable;
  finish?: () => Promise<void>;
}

/** Follows a chain of symbolic links to its end, even if no file is there yet. */
const follow = (file: string): Promise<string> =>
  readlink(file).then(
    (to) => follow(path.isAbsolute(to) ? to : `${path.dirname(file)}/${to}`),
    () => file,
  );

/** Writes to a draft and then renames it, so that a failure spares an older backup. Only the owner may read it, since it holds secrets. */
async function openTarget(file: string, cleanups: Cleanups): Promise<Target> {
  try {
    const found = await stat(file).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error;
    });
    if (found && !found.isFile()) return { output: (await open(file, 'w')).createWriteStream() };
    const real = await follow(file);
    const draft = `${real}.${randomBytes(4).toString('hex')}.part`;
    const output = (await open(draft, 'wx', 0o600)).createWriteStream({ flush: true });
    cleanups.push(() => rm(draft, { force: true }));
    return { output, finish: () => rename(draft, real) };
  } catch (cause) {
    throw new Error(`cannot write ${file}`, { cause });
  }
}

export async function runExport({ storage, file }: BackupCommand, cleanups: Cleanups): Promise<void> {
  if (!file && process.stdout.isTTY) throw new Error('export needs a file, or a pipe');
  const target: Target = file ? await openTarget(file, cleanups) : { output: process.stdout };
  const database = await openDatabase(storage, { skipMigrations: true });
  cleanups.push(() => database.close());
  const rows = await exportBackup(database.slowDb, target.output, Date.now());
  await target.finish?.();
  console.error('Exported %s from %s', plural(rows, 'row'), database.description);
}

export async function runImport({ storage, file }: BackupCommand, cleanups: Cleanups): Promise<void> {
  if (!file && process.stdin.isTTY) throw new Error('import needs a file, or a pipe');
  const input = file ? (await open(file)).createReadStream() : process.stdin;
  const database = await openDatabase(storage);
  cleanups.push(() => database.close());
  const rows = await importBackup(database.slowDb, input);
  await database.maintain();
  console.error('Imported %s into %s', plural(rows, 'row'), database.description);
}
