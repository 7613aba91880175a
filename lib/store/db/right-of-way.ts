/**
 * On a Postgres server ingest has a connection of its own, but it shares the thread, and perhaps the cores. Each of its
 * dozen statements would wait for the work of every open page, so pages pause while it stores a batch.
 */
import { setImmediate } from 'node:timers/promises';
import type { TakeTurn } from './turns';

/** A transaction that takes longer is a large batch, which must not shut pages out. */
const MAX_PAUSE_MS = 60;
/** After a pause, pages go on for at least this share of its length, however busy ingest is. */
const GAP = 1 / 2;

export class RightOfWay {
  #pause: Promise<unknown> = Promise.resolve();
  #nextPauseAt = -Infinity;
  #lastResult: Promise<unknown> = Promise.resolve();

  constructor(private readonly clock: () => number = () => performance.now()) {}

  /** Runs one of ingest's transactions. */
  async take<Result>(work: () => Promise<Result>): Promise<Result> {
    const began = this.clock();
    if (began < this.#nextPauseAt) return work();
    let endPause = (): void => {};
    this.#pause = new Promise<void>((resolve) => (endPause = resolve));
    const timer = setTimeout(endPause, MAX_PAUSE_MS);
    try {
      return await work();
    } finally {
      clearTimeout(timer);
      endPause();
      this.#nextPauseAt = began + (1 + GAP) * Math.min(MAX_PAUSE_MS, this.clock() - began);
    }
  }

  /** No statement begins or is answered during a pause. Answers come one at a time, so that a request of spans can get in between. */
  giveWay(take: TakeTurn): TakeTurn {
    return (work) =>
      take(() => this.#pause.then(work)).finally(() => {
        const pause = this.#pause;
        return (this.#lastResult = this.#lastResult.then(() => pause).then(() => setImmediate()));
      });
  }
}
