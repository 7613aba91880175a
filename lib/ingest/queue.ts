import type { Db } from '../db/database';
import { rotatePartitions } from '../db/retention';
import { LIMITS } from '../limits';
import { DAY, floorTo } from '../time';
import { Catalog } from './catalog';
import type { Batch } from './signal';
import { storeBatches } from './store';

const SPANS_PER_TRANSACTION = 4_000;

export type Receipt =
  | { state: 'committed'; rejections: string[] }
  | { state: 'overloaded' }
  | { state: 'failed' };

interface Waiting {
  batch: Batch;
  settle: (receipt: Receipt) => void;
}

const sizeOf = (batch: Batch): number => Math.max(1, batch.signals.length + batch.rejections.length);

/** Group commit: requests that arrive during one transaction share the next. */
export class Ingest {
  readonly #catalog = new Catalog();
  readonly #waiting: Waiting[] = [];
  #queuedSpans = 0;
  #partitionedDay?: number;
  #working?: Promise<void>;

  constructor(
    private readonly db: Db,
    private readonly now: () => number,
    private readonly onError: (error: unknown) => void,
  ) {}

  submit(batch: Batch): Promise<Receipt> {
    if (this.#queuedSpans + sizeOf(batch) > LIMITS.queuedSpans)
      return Promise.resolve({ state: 'overloaded' });
    this.#queuedSpans += sizeOf(batch);
    return new Promise((settle) => {
      this.#waiting.push({ batch, settle });
      this.#working ??= this.#work();
    });
  }

  async drain(): Promise<void> {
    await this.#working;
  }

  async #work(): Promise<void> {
    while (this.#waiting.length > 0) {
      // The embedded database never yields to the event loop, so let other requests in first.
      await new Promise((resolve) => setImmediate(resolve));
      let spans = 0;
      let taken = 0;
      for (const { batch } of this.#waiting) {
        if (spans >= SPANS_PER_TRANSACTION) break;
        spans += sizeOf(batch);
        taken++;
      }
      await this.#commit(this.#waiting.splice(0, taken));
      this.#queuedSpans -= spans;
    }
    this.#working = undefined;
  }

  async #commit(group: Waiting[]): Promise<void> {
    try {
      const now = this.now();
      // Housekeeping stays a day ahead, but a machine can sleep for longer.
      if (this.#partitionedDay !== floorTo(now, DAY)) await rotatePartitions(this.db, now);
      this.#partitionedDay = floorTo(now, DAY);
      const batches = group.map(({ batch }) => batch);
      const rejections = await storeBatches(this.db, this.#catalog, batches, now);
      group.forEach(({ settle }, at) => settle({ state: 'committed', rejections: rejections[at] ?? [] }));
    } catch (error) {
      this.onError(error);
      for (const { settle } of group) settle({ state: 'failed' });
    }
  }
}
