import { setTimeout as sleep } from 'node:timers/promises';
import { Thread } from './thread';
import type { QueryOptions } from './worker';

const RESTART_AFTER_MS = 1_000;
// A page sends its next query within this time.
const IDLE_MS = 3;
const MAX_YIELD_MS = 250;

export type RunQuery = (text: string, params: unknown[], options?: QueryOptions) => Promise<unknown>;

const queryOn =
  (thread: Thread): RunQuery =>
  (text, params, { rowMode, bytes } = {}) =>
    thread.send({ text, params, rowMode, bytes });

/** The one connection, in the shape that Drizzle expects of PGlite. It starts Postgres again after a crash. */
export class Connection {
  #thread: Thread | undefined;
  #failedAt = -Infinity;
  #queue: Promise<unknown> = Promise.resolve();
  #queued = 0;
  #queriedAt = -Infinity;
  #lastTransactionMs = 0;

  constructor(
    private readonly directory: string,
    /** Throws if the disk is too full for Postgres to start. */
    private readonly checkRoom: () => void,
  ) {}

  readonly query: RunQuery = (...args) =>
    this.#enqueue((thread) => queryOn(thread)(...args).finally(() => (this.#queriedAt = performance.now())));

  transaction<Result>(work: (client: { query: RunQuery }) => Promise<Result>): Promise<Result> {
    return this.#enqueue(async (thread) => {
      const query = queryOn(thread);
      const began = performance.now();
      await query('begin', []);
      try {
        const result = await work({ query });
        await query('commit', []);
        return result;
      } catch (error) {
        await query('rollback', []).catch(() => {});
        throw error;
      } finally {
        this.#lastTransactionMs = performance.now() - began;
      }
    });
  }

  /** Lets queries go first for as long as the last transaction took. Otherwise each query of a page would wait for a whole one. */
  async yieldToQueries(): Promise<void> {
    const until = performance.now() + Math.min(this.#lastTransactionMs, MAX_YIELD_MS);
    while (performance.now() < until && (this.#queued > 0 || performance.now() < this.#queriedAt + IDLE_MS))
      await sleep(1);
  }

  async close(): Promise<void> {
    await this.#queue;
    await this.#thread?.close();
    this.#failedAt = Infinity;
  }

  #enqueue<Result>(work: (thread: Thread) => Promise<Result>): Promise<Result> {
    this.#queued++;
    const turn = this.#queue.then(() => this.#runningThread()).then(work);
    this.#queue = turn.catch(() => {}).then(() => this.#queued--);
    return turn;
  }

  async #runningThread(): Promise<Thread> {
    if (this.#thread && !this.#thread.failure) return this.#thread;
    this.checkRoom();
    if (performance.now() < this.#failedAt + RESTART_AFTER_MS) throw this.#thread!.failure;
    const thread = (this.#thread = new Thread(this.directory));
    await thread.ready.catch((error: unknown) => {
      this.#failedAt = performance.now();
      throw error;
    });
    return thread;
  }
}
