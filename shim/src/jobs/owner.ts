import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { digest } from '../digest.js';
import { processWide } from '../process-wide.js';

/** The process that runs a job. */
export interface Owner {
  id: string;
  /** Processes that can see each other's pids have the same value. */
  machine: string;
  pid: number;
}

export type Liveness = 'alive' | 'dead' | 'unknown';

const BOOT_ID = '/proc/sys/kernel/random/boot_id';

export function thisProcess(): Owner {
  return processWide('owner', () => {
    // Containers can share a host name without sharing process ids.
    const linux = existsSync(BOOT_ID) && [readFileSync(BOOT_ID, 'utf8'), readlinkSync('/proc/self/ns/pid')];
    return { id: randomUUID(), machine: digest(hostname(), linux).slice(0, 16), pid: process.pid };
  });
}

export function livenessOf(owner: Owner): Liveness {
  const own = thisProcess();
  // An owner with this pid is a worker thread, or an earlier process in a restarted container.
  if (owner.machine !== own.machine || owner.pid === own.pid) return 'unknown';
  try {
    process.kill(owner.pid, 0);
    return 'alive';
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH' ? 'dead' : 'unknown';
  }
}
