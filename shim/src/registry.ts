import { onExit } from './exit.js';
import { resolveDestination } from './export/destination.js';
import { post } from './export/post.js';
import { postBlocking } from './export/post-blocking.js';
import { SpanQueue } from './export/queue.js';
import { Monitor } from './monitor.js';
import type { InstrumentOptions } from './options.js';
import { processWide } from './process-wide.js';
import { safely } from './warn.js';

// SDK clients send SIGTERM 2 s after they close stdin.
const LAST_FLUSH_MS = 1_000;
const DEFAULT_FLUSH_MS = 2_000;

const monitors = processWide('monitors', () => new Map<string, Monitor>());
const queues = processWide('queues', () => new Map<string, SpanQueue>());

const given = (text: string | undefined): string | undefined => text?.trim() || undefined;

function lastWords(say: (monitor: Monitor) => void): void {
  for (const monitor of monitors.values()) safely(() => say(monitor));
  const deadline = performance.now() + LAST_FLUSH_MS;
  for (const queue of queues.values()) safely(() => queue.flushBlocking(deadline - performance.now()));
}

export const stopAll = (failed: boolean): void => lastWords((monitor) => monitor.stop(failed));

function queueFor(options: InstrumentOptions): { key: string; queue: SpanQueue } {
  const destination = resolveDestination(options, process.env);
  const key = JSON.stringify(destination ?? null);
  let queue = queues.get(key);
  if (!queue) {
    if (queues.size === 0) {
      onExit({
        exiting: stopAll,
        signalled: () => lastWords((monitor) => monitor.signalled()),
      });
    }
    queue = new SpanQueue(destination, { post, postBlocking });
    queues.set(key, queue);
  }
  return { key, queue };
}

/** @internal */
export function monitorFor(
  info: { name?: string; version?: string; caller?: string; environment?: string },
  options: InstrumentOptions,
): Monitor {
  const name = given(options.name) ?? given(info.name);
  const environment =
    given(options.environment) ?? given(process.env.TAILWATCH_ENVIRONMENT) ?? given(info.environment);
  const { key: destination, queue } = queueFor(options);
  const key = JSON.stringify([name, environment, destination, info.caller !== undefined]);
  let monitor = monitors.get(key);
  if (!monitor) {
    monitor = new Monitor({ name, environment, version: info.version, caller: info.caller }, queue);
    monitors.set(key, monitor);
  }
  return monitor;
}

/** Exports what is waiting. Resolves, and never rejects, within `timeoutMs`: `true` if all of it was sent. */
export async function flush(timeoutMs: number = DEFAULT_FLUSH_MS): Promise<boolean> {
  // A reply that has just been written reports its span a tick later.
  await new Promise((resolve) => setImmediate(resolve));
  for (const monitor of monitors.values()) safely(() => monitor.beatIfChanged());
  const results = await Promise.all([...queues.values()].map((queue) => queue.flush(timeoutMs)));
  return results.every(Boolean);
}
