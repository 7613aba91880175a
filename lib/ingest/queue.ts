import type { Db } from '../db/database';
import { rotatePartitions } from '../db/retention';
import { LIMITS } from '../limits';
import { DAY, floorTo, MINUTE, SECOND } from '../time';
import { Catalog } from './catalog';
import type { Batch } from './signal';
import { SourceBook } from './sources';
import { storeBatches } from './store';

const SPANS_PER_TRANSACTION = 4_000;

export type Receipt =
  | { state: 'committed'; rejections: string[] }
  | { state: 'overloaded' }
  | { state: 'failed' };

export interface IngestLag {
  queuedSpans: number;
  /** The longest from a request's arrival to its commit, in the last minute. */
  worstMs: number | null;
}

interface Waiting {
  batch: Batch;
  since: number;
  settle: (receipt: Receipt) => void;
}

const sizeOf = (batch: Batch): number => Math.max(1, batch.signals.length + batch.rejections.length);

/** Group commit: requests that arrive during one transaction share the next. */
export class Ingest {
  readonly #books = { catalog: new Catalog(), sources: new SourceBook() };
  /** The longest wait in each of the last seconds. */
  readonly #waits = new Map<number, number>();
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
      this.#waiting.push({ batch, since: this.now(), settle });
      this.#working ??= this.#work();
    });
  }

  get lag(): IngestLag {
    const now = this.now();
    const waits = [...this.#waits].flatMap(([second, ms]) => (second > now - MINUTE ? ms : []));
    if (this.#waiting[0]) waits.push(now - this.#waiting[0].since);
    return { queuedSpans: this.#queuedSpans, worstMs: waits.length > 0 ? Math.max(...waits) : null };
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
      const { since } = this.#waiting[0]!;
      await this.#commit(this.#waiting.splice(0, taken));
      this.#noteWait(since);
      this.#queuedSpans -= spans;
    }
    this.#working = undefined;
  }

  #noteWait(since: number): void {
    const now = this.now();
    const second = floorTo(now, SECOND);
    this.#waits.set(second, Math.max(now - since, this.#waits.get(second) ?? 0));
    for (const old of this.#waits.keys()) if (old <= now - MINUTE) this.#waits.delete(old);
  }

  async #commit(group: Waiting[]): Promise<void> {
    try {
      const now = this.now();
      // Housekeeping stays a day ahead, but a machine can sleep for longer.
      if (this.#partitionedDay !== floorTo(now, DAY)) await rotatePartitions(this.db, now);
      this.#partitionedDay = floorTo(now, DAY);
      const batches = group.map(({ batch }) => batch);
      const rejections = await storeBatches(this.db, this.#books, batches, now);
      group.forEach(({ settle }, at) => settle({ state: 'committed', rejections: rejections[at] ?? [] }));
    } catch (error) {
      this.onError(error);
      for (const { settle } of group) settle({ state: 'failed' });
    }
  }
}
