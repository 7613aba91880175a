import { processWide } from './process-wide.js';

const said = processWide('warnings', () => new Set<string>());

/** Writes to stderr, since stdout belongs to the protocol. */
export const warn = (message: string): void => console.error('%s', `tailwatch-mcp: ${message}`);

export function warnOnce(topic: string, message: string): void {
  if (!said.has(topic)) warn(message);
  said.add(topic);
}

/** Runs the shim's own bookkeeping, whose faults must never reach the application. */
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
