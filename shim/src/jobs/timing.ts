// No timer here keeps the process alive, since the next process finds its jobs in the store.

/** Resolves to `undefined` if the work takes longer. */
export function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  const timer = new Sleeper();
  return Promise.race([work, timer.sleep(ms).then(() => undefined)]).finally(() => timer.wake());
}

/** Like `within`, but it throws, and tells the work to stop. */
export async function withTimeout<T>(
  ms: number,
  what: string,
  work: (signal: AbortSignal) => T,
): Promise<Awaited<T>> {
  const controller = new AbortController();
  const done = await within(ms, (async () => ({ value: await work(controller.signal) }))());
  if (done) return done.value;
  controller.abort(new DOMException(`${what} did not answer in time`, 'TimeoutError'));
  throw controller.signal.reason;
}

/** Sleeps that `wake` cuts short. */
export class Sleeper {
  readonly #sleepers = new Set<() => void>();

  wake(): void {
    for (const wake of this.#sleepers) wake();
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', wake);
        this.#sleepers.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, signal?.aborted ? 0 : Math.max(0, Math.ceil(ms))).unref();
      signal?.addEventListener('abort', wake);
      this.#sleepers.add(wake);
    });
  }
}

export const sleep = (ms: number, signal?: AbortSignal): Promise<void> => new Sleeper().sleep(ms, signal);

const LONGEST_PAUSE_MS = 30_000;

/** The pause grows with the job's age, so that its end is seen at most a tenth late. Each failure doubles it. */
export function pauseBetweenChecks(pollIntervalMs: number, ageMs: number, failures = 0): number {
  const longest = Math.max(pollIntervalMs, LONGEST_PAUSE_MS);
  return Math.min(longest, Math.max(pollIntervalMs * 2 ** Math.min(failures, 20), ageMs / 10));
}
