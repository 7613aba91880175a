import { Worker } from 'node:worker_threads';
import { packagePath } from '../../../model/paths';
import { OUTAGE, outage } from '../outage';
import type { WorkerRequest, WorkerResponse } from './worker';

/** Runs the embedded Postgres on a thread, where a slow query holds up no request and a crash ends nothing else. */
export class Thread {
  readonly #worker: Worker;
  readonly ready: Promise<unknown>;
  /** Why the thread has ended. */
  failure: Error | undefined;
  readonly #pending: ((response: WorkerResponse) => void)[] = [];

  constructor(directory: string) {
    // The worker's output is discarded, since an export goes to stdout.
    const options = { workerData: directory, execArgv: [], stdout: true, stderr: true };
    const worker = new Worker(packagePath('dist/cli/embedded.js'), options);
    for (const stream of [worker.stdout, worker.stderr]) stream.resume();
    worker.on('message', (response: WorkerResponse) => this.#pending.shift()?.(response));
    worker.on('error', (error: Partial<Error>) => {
      this.failure = outage(
        `the embedded Postgres cannot start: ${error.message ?? 'its files cannot be used'}`,
      );
    });
    worker.on('exit', () => {
      this.failure ??= outage('the embedded Postgres stopped');
      for (const settle of this.#pending.splice(0)) settle({ error: this.failure.message, code: OUTAGE });
    });
    this.#worker = worker;
    this.ready = this.#next();
  }

  /** Responses come in the order of the requests. */
  send(request: WorkerRequest): Promise<{ rows: unknown[] }> {
    if (this.failure) return Promise.reject(this.failure);
    // oxlint-disable-next-line unicorn/require-post-message-target-origin -- a thread has no origin
    this.#worker.postMessage(request);
    return this.#next();
  }

  async close(): Promise<void> {
    await this.send('close').catch(() => {});
    await this.#worker.terminate();
  }

  #next(): Promise<{ rows: unknown[] }> {
    return new Promise((resolve, reject) => {
      this.#pending.push((response) =>
        'error' in response
          ? reject(Object.assign(new Error(response.error), { code: response.code }))
          : resolve(response),
      );
    });
  }
}
