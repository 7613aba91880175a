import { processWide } from './process-wide.js';

const said = processWide('warnings', () => new Set<string>());

/** Says something on stderr, once a process for each topic. stdout belongs to the protocol. */
export function warnOnce(topic: string, message: string): void {
  if (said.has(topic)) return;
  said.add(topic);
  console.error('%s', `tailwatch-mcp: ${message}`);
}

/** Runs the shim's own bookkeeping, whose faults must never reach the server. */
export function safely<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    warnOnce(
      'fault',
      `a call may go unrecorded: ${error instanceof Error ? error.message : 'unknown fault'}`,
    );
    return undefined;
  }
}
