import { getOrCreate } from '../collections.js';
import { onExit } from '../exit.js';
import { resolveDestination } from '../export/destination.js';
import { postBlocking } from '../export/post-blocking.js';
import { SpanQueue } from '../export/queue.js';
import { send } from '../export/send.js';
import { processWide } from '../process-wide.js';
import { safely } from '../warn.js';
import { Monitor } from './monitor.js';
import type { InstrumentOptions } from './options.js';
import type { ServerIdentity } from './span-source.js';

// SDK clients send SIGTERM 2 s after they close stdin.
const LAST_FLUSH_MS = 1_000;
const DEFAULT_FLUSH_MS = 2_000;

const monitors = processWide('monitors', () => new Map<string, Monitor>());
const queues = processWide('queues', () => new Map<string, SpanQueue>());

const given = (text: string | undefined): string | undefined => text?.trim() || undefined;

function flushBeforeExit(report: (monitor: Monitor) => void): void {
  for (const monitor of monitors.values()) safely(() => report(monitor));
  const deadline = performance.now() + LAST_FLUSH_MS;
  for (const queue of queues.values()) safely(() => queue.flushBlocking(deadline - performance.now()));
}

export const stopAll = (failed: boolean): void => flushBeforeExit((monitor) => monitor.stop(failed));

/** @internal */
export function monitorFor(info: ServerIdentity, options: InstrumentOptions): Monitor {
  const name = given(options.name) ?? given(info.name);
  const environment =
    given(options.environment) ?? given(process.env.TAILWATCH_ENVIRONMENT) ?? given(info.environment);
  const destination = resolveDestination(options, process.env);
  if (queues.size === 0) onExit(stopAll, () => flushBeforeExit((monitor) => monitor.signalled()));
  const queue = getOrCreate(
    queues,
    JSON.stringify(destination ?? null),
    () => new SpanQueue(destination, { post: send, postBlocking }),
  );
  const key = JSON.stringify([name, environment, destination, info.caller !== undefined]);
  return getOrCreate(monitors, key, () => new Monitor({ ...info, name, environment }, queue));
}

/** Exports what is waiting. Resolves, and never rejects, within `timeoutMs`: `true` if all of it was sent. */
export async function flush(timeoutMs: number = DEFAULT_FLUSH_MS): Promise<boolean> {
  // A reply that has just been written reports its span a tick later.
  await new Promise((resolve) => setImmediate(resolve));
  for (const monitor of monitors.values()) safely(() => monitor.beatIfChanged());
  const results = await Promise.all([...queues.values()].map((queue) => queue.flush(timeoutMs)));
  return results.every(Boolean);
}
