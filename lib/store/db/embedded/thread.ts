import { Worker } from 'node:worker_threads';
import { packagePath } from '../../../model/paths';
import { OUTAGE, outage } from '../outage';
import type { Answer, Question } from './worker';

/** One life of the embedded Postgres. On a thread, a slow query holds up no request, and a crash ends nothing else. */
export class Thread {
  readonly #worker: Worker;
  readonly ready: Promise<unknown>;
  /** Why it has ended. */
  failure: Error | undefined;
  readonly #asked: ((answer: Answer) => void)[] = [];

  constructor(directory: string) {
    // Its output is not ours to print: an export goes to stdout.
    const options = { workerData: directory, execArgv: [], stdout: true, stderr: true };
    const worker = new Worker(packagePath('dist/cli/embedded.js'), options);
    for (const stream of [worker.stdout, worker.stderr]) stream.resume();
    worker.on('message', (answer: Answer) => this.#asked.shift()?.(answer));
    worker.on('error', (error: Partial<Error>) => {
      this.failure = outage(
        `the embedded Postgres cannot start: ${error.message ?? 'its files cannot be used'}`,
      );
    });
    worker.on('exit', () => {
      this.failure ??= outage('the embedded Postgres stopped');
      for (const settle of this.#asked.splice(0)) settle({ error: this.failure.message, code: OUTAGE });
    });
    this.#worker = worker;
    this.ready = this.#next();
  }

  /** Answers come in the order of the questions. */
  ask(question: Question): Promise<{ rows: unknown[] }> {
    if (this.failure) return Promise.reject(this.failure);
    // oxlint-disable-next-line unicorn/require-post-message-target-origin -- a thread has no origin
    this.#worker.postMessage(question);
    return this.#next();
  }

  async close(): Promise<void> {
    await this.ask('close').catch(() => {});
    await this.#worker.terminate();
  }

  #next(): Promise<{ rows: unknown[] }> {
    return new Promise((resolve, reject) => {
      this.#asked.push((answer) =>
        'error' in answer
          ? reject(Object.assign(new Error(answer.error), { code: answer.code }))
          : resolve(answer),
      );
    });
  }
}
