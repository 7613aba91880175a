import { execFileSync } from 'node:child_process';
import path from 'node:path';

/** Installs a package to compare with, outside the lock file, and returns the folder that holds its `node_modules`. */
export function installPeer(nameAndVersion) {
  const peers = path.resolve(import.meta.dirname, '../../node_modules/.cache/peers');
  const quietly = ['--ignore-scripts', '--no-audit', '--no-fund', '--prefer-offline'];
  execFileSync('npm', ['install', '--prefix', peers, ...quietly, nameAndVersion]);
  return peers;
}
