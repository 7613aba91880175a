import { randomBytes } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { open, rename, rm } from 'node:fs/promises';
import { exportBackup } from '../lib/backup/export';
import { importBackup } from '../lib/backup/import';
import { plural } from '../lib/format';
import type { Storage } from './config';
import type { Cleanups } from './serve';
import { openDatabase } from './storage';

export async function runExport(
  storage: Storage,
  file: string | undefined,
  cleanups: Cleanups,
): Promise<void> {
  if (!file && process.stdout.isTTY) throw new Error('export needs a file, or a pipe');
  const database = await openDatabase(storage, { asItIs: true });
  cleanups.push(() => database.close());
  // Written aside, so that a failure costs no older backup. It holds the channels' secrets.
  const draft = `${file}.${randomBytes(4).toString('hex')}.part`;
  if (file) cleanups.push(() => rm(draft, { force: true }));
  const output = file ? createWriteStream(draft, { mode: 0o600, flush: true }) : process.stdout;
  const rows = await exportBackup(database.patientDb, output, Date.now());
  if (file) await rename(draft, file);
  console.error('Exported %s from %s', plural(rows, 'row'), database.description);
}

export async function runImport(
  storage: Storage,
  file: string | undefined,
  cleanups: Cleanups,
): Promise<void> {
  if (!file && process.stdin.isTTY) throw new Error('import needs a file, or a pipe');
  const input = file ? (await open(file)).createReadStream() : process.stdin;
  const database = await openDatabase(storage);
  cleanups.push(() => database.close());
  const rows = await importBackup(database.patientDb, input);
  await database.maintain();
  console.error('Imported %s into %s', plural(rows, 'row'), database.description);
}
