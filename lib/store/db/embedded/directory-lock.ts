import { closeSync, openSync } from 'node:fs';
import path from 'node:path';
// package.json pins fs-native-extensions, since 1.6 crashes Node 20 as it loads.
import { tryLock } from 'fs-native-extensions';

/** Takes the operating system's lock, which a crash releases. Returns a function that gives it back. */
export function lockDirectory(directory: string): () => void {
  const descriptor = openSync(path.join(directory, 'lock'), 'a+');
  if (tryLock(descriptor)) return () => closeSync(descriptor);
  closeSync(descriptor);
  throw new Error(
    `another Tailwatch is using ${directory}. Stop it, or choose another directory with --data`,
  );
}
