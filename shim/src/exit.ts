export interface ExitHooks {
  /** The process is about to end. Only synchronous work will finish. */
  exiting(failed: boolean): void;
  /** A signal arrived that the application handles, so the process may end in any way or go on. */
  signalled(): void;
}

/** Calls the hooks without changing whether, or with which code or signal, the process ends. */
export function onExit(hooks: ExitHooks): void {
  process.on('exit', (code) => hooks.exiting(code !== 0));
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    // First in line and gone before the others run: an application's `once` listener is still counted, and
    // a library that exits only when it is the sole listener still does.
    const listen = (): void => void process.prependOnceListener(signal, listener);
    const listener = (): void => {
      if (process.listenerCount(signal) > 0) {
        hooks.signalled();
        setImmediate(listen).unref();
        return;
      }
      hooks.exiting(false);
      process.kill(process.pid, signal);
    };
    listen();
  }
}
