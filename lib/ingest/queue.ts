import type { z } from 'zod';
import { rootCause } from '../model/errors';
import { LIMITS } from '../model/limits';
import { maybeNumber, number, object } from '../model/shapes';
import { floorTo, HOUR, MINUTE, SECOND } from '../model/time';
import { ClientNames } from '../store/callers/client-names';
import type { Database } from '../store/db/database';
import { unlessStalled } from '../store/db/health';
import { isOutage } from '../store/db/outage';
import { addPartitions } from '../store/db/retention';
import { Catalog } from './catalog';
import { Clocks } from './clocks';
import type { Batch } from './item';
import { SourceCounter } from './sources';
import { storeBatches } from './store';

const SPANS_PER_TRANSACTION = 4_000;
// Exporters give up after 10 s and then resend, so a batch must be answered before that.
const MAX_WAIT_MS = 7 * SECOND;
// A failure is forgotten after this long, or a load balancer would never send the spans that prove a recovery.
const FAILURE_SHOWN_MS = 10 * SECOND;

type Receipt =
  | { state: 'committed'; rejections: string[] }
  | { state: 'overloaded' | 'failed'; error: unknown };

export const ingestLagSchema = object({
  queuedSpans: number,
  worstMs: maybeNumber.describe(
    "The longest time from a request's arrival to its commit, in the last minute.",
  ),
});
type IngestLag = z.infer<typeof ingestLagSchema>;

interface Waiting {
  batch: Batch;
  since: number;
  settle: (receipt: Receipt) => void;
}

const sizeOf = (batch: Batch): number => Math.max(1, batch.items.length + batch.rejections.length);

/** Queues batches for a group commit: requests that arrive during one transaction share the next. */
export class Ingest {
  readonly #caches = { catalog: new Catalog(), clients: new ClientNames(), sources: new SourceCounter() };
  /** The longest wait in each second of the last minute. */
  readonly #waits = new Map<number, number>();
  readonly #waiting: Waiting[] = [];
  #queuedSpans = 0;
  #heldBytes = 0;
  /** As of the minute in which the partitions were last seen to. */
  #retention?: { minute: number; callsKeptMs: number };
  #working?: Promise<void>;
  #failure?: { at: number; error: unknown };
  readonly clocks = new Clocks();
  /** When a request was last refused. It may have held heartbeats. */
  refusedAt = -Infinity;

  constructor(
    private readonly database: Pick<Database, 'ingestDb' | 'ping'>,
    private readonly now: () => number,
    private readonly onError: (error: unknown) => void,
    private readonly onCommit?: () => void,
  ) {}

  /** Reserves memory for more of a body, and returns whether there was room. The caller must `release` it. */
  hold(bytes: number): boolean {
    const fits = this.#heldBytes + bytes <= LIMITS.heldBytes && this.#queuedSpans < LIMITS.queuedSpans;
    if (fits) this.#heldBytes += bytes;
    else this.refusedAt = this.now();
    return fits;
  }

  release(bytes: number): void {
    this.#heldBytes -= bytes;
  }

  /** `since` is when the request arrived, which for a large one can be well before it was decoded. */
  submit(batch: Batch, since = this.now()): Promise<Receipt> {
    return new Promise((settle) => {
      const waiting = { batch, since, settle };
      if (this.#queuedSpans + sizeOf(batch) > LIMITS.queuedSpans)
        return this.#refuse([waiting], 'overloaded');
      this.#queuedSpans += sizeOf(batch);
      this.#waiting.splice(this.#waiting.findLastIndex((other) => other.since <= since) + 1, 0, waiting);
      this.#working ??= this.#work();
    });
  }

  get isBehind(): boolean {
    return (this.#waiting[0]?.since ?? Infinity) < this.now() - MAX_WAIT_MS / 2;
  }

  /** Why spans are not being stored. */
  get failureReason(): string | undefined {
    return this.#failure && this.#failure.at > this.now() - FAILURE_SHOWN_MS
      ? rootCause(this.#failure.error)
      : undefined;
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
    const sweep = setInterval(() => this.#dropLate(), SECOND).unref();
    while (this.#waiting.length > 0) {
      // Requests that have arrived together get to share the transaction.
      await new Promise((resolve) => setImmediate(resolve));
      let spans = 0;
      const taken = this.#waiting.findIndex(({ batch }) => (spans += sizeOf(batch)) >= SPANS_PER_TRANSACTION);
      const group = this.#waiting.splice(0, taken + 1 || Infinity);
      if (group.length === 0) break;
      await this.#commit(group);
      this.#recordWait(group[0]!.since);
      this.#queuedSpans -= spans;
    }
    clearInterval(sweep);
    this.#working = undefined;
  }

  #refuse(group: readonly Waiting[], state: 'overloaded' | 'failed'): void {
    if (group.length > 0) this.refusedAt = this.now();
    for (const { settle } of group) settle({ state, error: this.#failure?.error });
  }

  #dropFirst(count: number): void {
    const dropped = this.#waiting.splice(0, count);
    for (const { batch } of dropped) this.#queuedSpans -= sizeOf(batch);
    this.#refuse(dropped, this.failureReason ? 'failed' : 'overloaded');
  }

  #dropLate(): void {
    this.#dropFirst(this.#waiting.findLastIndex(({ since }) => since < this.now() - MAX_WAIT_MS) + 1);
  }

  #recordWait(since: number): void {
    const now = this.now();
    const second = floorTo(now, SECOND);
    this.#waits.set(second, Math.max(now - since, this.#waits.get(second) ?? 0));
    for (const old of this.#waits.keys()) if (old <= now - MINUTE) this.#waits.delete(old);
  }

  async #store(batches: Batch[]): Promise<string[][]> {
    const { ingestDb } = this.database;
    const now = this.now();
    const minute = floorTo(now, MINUTE);
    // Retention creates partitions a day ahead, but a machine can sleep for longer, and another replica can change it.
    if (this.#retention?.minute !== minute)
      this.#retention = { minute, callsKeptMs: await addPartitions(ingestDb, now, now + HOUR) };
    return storeBatches(ingestDb, { ...this.#caches, ...this.#retention }, batches, now);
  }

  async #commit(group: Waiting[]): Promise<void> {
    const fail = (error: unknown): void => {
      this.#failure = { at: this.now(), error };
      this.onError(error);
      this.#refuse(group, 'failed');
      if (isOutage(error)) this.#dropFirst(Infinity);
    };
    const storing = this.#store(group.map(({ batch }) => batch));
    try {
      const rejections = await unlessStalled(storing, this.database.ping);
      this.#failure = undefined;
      group.forEach(({ settle }, at) => settle({ state: 'committed', rejections: rejections[at] ?? [] }));
      this.onCommit?.();
    } catch (error) {
      // Requests are retried one by one, so that a bug met by one does not fail the others.
      if (!isOutage(error) && group.length > 1) {
        for (const one of group) await this.#commit([one]);
        return;
      }
      fail(error);
      // A stalled transaction still holds its spans, so no other starts until it has ended.
      const refusing = setInterval(fail, SECOND / 4, error).unref();
      await storing.catch(() => {});
      clearInterval(refusing);
    }
  }
}
