export const STOP_SIGNALS: readonly NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/**
 * Calls `exiting`, which must be synchronous, as the process ends. Calls `signalled` for a signal that the
 * application handles, after which it may or may not end. Neither changes whether or how the process ends.
 */
export function onExit(exiting: (failed: boolean) => void, signalled: () => void): void {
  process.on('exit', (code) => exiting(code !== 0));
  for (const signal of STOP_SIGNALS) {
    // The listener runs first and removes itself. So it can count an application's `once` listener, and a library that
    // exits only when it is the sole listener still exits.
    const listen = (): void => void process.prependOnceListener(signal, listener);
    const listener = (): void => {
      if (process.listenerCount(signal) > 0) {
        signalled();
        setImmediate(listen).unref();
        return;
      }
      exiting(false);
      process.kill(process.pid, signal);
    };
    listen();
  }
}
