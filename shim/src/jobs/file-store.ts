/**
 * A slot is a directory with a data file, and an empty file named `head.<version>` that says which data file
 * counts. Renaming the head is the compare-and-swap: it fails if another process has renamed it first. So there
 * is no lock for a crash to leave stuck.
 */
import { randomBytes } from 'node:crypto';
import fs from 'node:fs/promises';
import path from 'node:path';
import type { Entry, JobStore } from './store.js';

const HEAD = 'head.';
const REMOVED = 'removed.';
const DRAFT = '.draft.';
const READ_ATTEMPTS = 50;
const STRAY_MS = 3_600_000;

const dueAtIn = (version: string): number => Number.parseInt(version, 10);

/** Resolves to `undefined` if the operation fails for one of the given reasons. */
async function unless<T>(codes: string[], operation: Promise<T>): Promise<{ value: T } | undefined> {
  try {
    return { value: await operation };
  } catch (error) {
    if (codes.includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  }
}

const list = async (directory: string): Promise<string[]> =>
  (await unless(['ENOENT'], fs.readdir(directory)))?.value ?? [];

async function syncDirectory(directory: string): Promise<void> {
  // Windows cannot sync a directory, and does not need to.
  const handle = process.platform === 'win32' ? undefined : await unless(['ENOENT'], fs.open(directory));
  try {
    await handle?.value.sync();
  } finally {
    await handle?.value.close();
  }
}

const versionOf = ({ dueAt }: Entry): string => `${Math.ceil(dueAt)}-${randomBytes(8).toString('hex')}`;

async function writeData(file: string, text: string): Promise<void> {
  const handle = await fs.open(file, 'wx', 0o600);
  try {
    await handle.writeFile(text);
    await handle.sync();
  } catch (error) {
    await fs.rm(file, { force: true });
    throw error;
  } finally {
    await handle.close();
  }
}

/** Removes only the listed files, whose names are unique, since the slot may be in use again already. */
async function finishRemoval(directory: string, names: string[]): Promise<void> {
  const markLast = names.toSorted((a, b) => Number(a.startsWith(REMOVED)) - Number(b.startsWith(REMOVED)));
  for (const name of markLast) await fs.rm(path.join(directory, name), { force: true });
  await unless(['ENOENT', 'ENOTEMPTY', 'EEXIST'], fs.rmdir(directory));
}

async function headOf(directory: string): Promise<string | undefined> {
  for (let attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
    const names = await list(directory);
    const head = names.find((name) => name.startsWith(HEAD));
    if (head || names.length === 0) return head?.slice(HEAD.length);
    if (names.some((name) => name.startsWith(REMOVED))) await finishRemoval(directory, names);
    // If there is no such mark, the listing ran during a rename of the head, and is tried again.
  }
  throw new Error(`${directory} has lost its head file`);
}

async function create(directory: string, entry: Entry): Promise<boolean> {
  const version = versionOf(entry);
  const draft = path.join(path.dirname(directory), DRAFT + version);
  await fs.mkdir(draft, { recursive: true, mode: 0o700 });
  try {
    await writeData(path.join(draft, `${version}.json`), entry.text);
    await fs.writeFile(path.join(draft, HEAD + version), '', { mode: 0o600 });
    await syncDirectory(draft);
    const taken = ['ENOTEMPTY', 'EEXIST', ...(process.platform === 'win32' ? ['EPERM'] : [])];
    if (!(await unless(taken, fs.rename(draft, directory)))) return false;
    await syncDirectory(path.dirname(directory));
    return true;
  } finally {
    await fs.rm(draft, { recursive: true, force: true });
  }
}

async function replace(directory: string, old: string, entry: Entry): Promise<boolean> {
  const file = (name: string): string => path.join(directory, name);
  const version = versionOf(entry);
  const swapped =
    (await unless(['ENOENT'], writeData(file(`${version}.json`), entry.text))) &&
    (await unless(['ENOENT'], fs.rename(file(HEAD + old), file(HEAD + version))));
  if (swapped) await syncDirectory(directory);
  await fs.rm(file(`${swapped ? old : version}.json`), { force: true });
  return !!swapped;
}

async function remove(directory: string, old: string): Promise<boolean> {
  const marking = fs.rename(path.join(directory, HEAD + old), path.join(directory, REMOVED + old));
  if (!(await unless(['ENOENT'], marking))) return false;
  await headOf(directory);
  return true;
}

/** Removes what a killed process was writing. It can hold a result, so it must not stay for ever. */
async function removeIfStray(target: string): Promise<void> {
  const stats = await unless(['ENOENT'], fs.stat(target));
  if (stats && Date.now() - stats.value.mtimeMs > STRAY_MS)
    await fs.rm(target, { recursive: true, force: true });
}

/** Keeps jobs in files that only this user can read. Any number of processes on one machine can share them. */
export class FileStore implements JobStore {
  /** This cache saves listing every job at every sweep. A job's due time moves earlier by one lease at most. */
  readonly #dueAt = new Map<string, Map<string, number>>();

  constructor(private readonly root: string) {}

  async read(kind: string, slot: string): ReturnType<JobStore['read']> {
    const directory = path.join(this.root, kind, slot);
    for (let missing: string | undefined; ;) {
      const version = await headOf(directory);
      if (!version) return undefined;
      if (version === missing) throw new Error(`${directory} has lost its data file`);
      const data = await unless(['ENOENT'], fs.readFile(path.join(directory, `${version}.json`), 'utf8'));
      if (data) return { text: data.value, dueAt: dueAtIn(version), version };
      missing = version;
    }
  }

  swap(kind: string, slot: string, version: string | undefined, next: Entry | undefined): Promise<boolean> {
    const directory = path.join(this.root, kind, slot);
    this.#dueAt.get(kind)?.delete(slot);
    if (version === undefined) return next ? create(directory, next) : Promise.resolve(false);
    return next ? replace(directory, version, next) : remove(directory, version);
  }

  async due(kind: string, time: number): Promise<string[]> {
    const known = this.#dueAt.get(kind);
    const current = new Map<string, number>();
    for (const slot of await list(path.join(this.root, kind))) {
      const directory = path.join(this.root, kind, slot);
      const dueAt = known?.get(slot) ?? -Infinity;
      if (slot.startsWith(DRAFT)) await removeIfStray(directory);
      else if (dueAt > time) current.set(slot, dueAt);
      else if (!slot.startsWith('.')) current.set(slot, await this.#inspect(directory));
    }
    this.#dueAt.set(kind, current);
    return [...current].flatMap(([slot, dueAt]) => (dueAt <= time ? slot : []));
  }

  async #inspect(directory: string): Promise<number> {
    // One damaged slot is listed as due, so that reading it reports the damage and the rest are still swept.
    const version = await headOf(directory).catch(() => '0');
    if (version === '0' || !version) return version ? 0 : Number.NaN;
    for (const name of await list(directory)) {
      if (name.endsWith('.json') && name !== `${version}.json`)
        await removeIfStray(path.join(directory, name));
    }
    return dueAtIn(version);
  }
}
