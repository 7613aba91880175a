import { setTimeout as sleep } from 'node:timers/promises';
import { rootCause, stackOf } from '../lib/model/errors';
import { MINUTE } from '../lib/model/time';
import { isOutage } from '../lib/store/db/outage';

/** Runs `task` again `intervalMs` after each run. The returned function stops it, and waits for the run in progress. */
export function repeat(
  intervalMs: number,
  task: () => Promise<unknown>,
  report: (error: unknown) => void,
): () => Promise<void> {
  const stopping = new AbortController();
  const loop = (async () => {
    while (await sleep(intervalMs, true, { signal: stopping.signal }).catch(() => false))
      await task().catch(report);
  })();
  return () => {
    stopping.abort();
    return loop;
  };
}

/** Logs a fault at most once a minute, since every request meets a database that is down. A bug comes with its stack. */
export function createReporter(now: () => number): (error: unknown) => void {
  const loggedAt = new Map<string, number>();
  return (error) => {
    for (const [message, at] of loggedAt) if (now() - at > MINUTE) loggedAt.delete(message);
    const message = rootCause(error);
    if (loggedAt.has(message)) return;
    loggedAt.set(message, now());
    console.error('tailwatch: %s', isOutage(error) ? message : stackOf(error));
  };
}
