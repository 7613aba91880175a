import { setTimeout as sleep } from 'node:timers/promises';

/** Works through lists one item at a time, and keeps its caller waiting only so long. */
export class TimeLimit<Item, Result> {
  readonly #done: [Item, Result][] = [];
  #isBusy = false;

  constructor(
    private readonly waitMs: number,
    private readonly report: (error: unknown) => void,
  ) {}

  /**
   * Returns the results that are ready when the time is up, and never fails. The item in hand is still finished, and
   * its result comes with the next call's. Until then no work is begun, so that none piles up behind a slow query.
   */
  async run(items: readonly Item[], work: (item: Item) => Promise<Result>): Promise<[Item, Result][]> {
    if (items.length > 0 && !this.#isBusy) {
      const over = new AbortController();
      const timer = sleep(this.waitMs, undefined, { signal: over.signal }).catch(() => {});
      await Promise.race([this.#workThrough(items, work, over.signal), timer]);
      over.abort();
    }
    return this.takeResults();
  }

  takeResults(): [Item, Result][] {
    return this.#done.splice(0);
  }

  async #workThrough(
    items: readonly Item[],
    work: (item: Item) => Promise<Result>,
    over: AbortSignal,
  ): Promise<void> {
    this.#isBusy = true;
    for (const item of items) {
      if (over.aborted) break;
      await work(item).then((result) => this.#done.push([item, result]), this.report);
    }
    this.#isBusy = false;
  }
}
