import { setTimeout as sleep } from 'node:timers/promises';
import { Thread } from './thread';
import type { Options } from './worker';

const RESTART_AFTER_MS = 1_000;
// Longer than a page takes to ask its next question.
const LULL_MS = 3;
const MOST_GIVEN_MS = 250;

export type Query = (text: string, params: unknown[], options?: Options) => Promise<unknown>;

const queryOn =
  (thread: Thread): Query =>
  (text, params, { rowMode, bytes } = {}) =>
    thread.ask({ text, params, rowMode, bytes });

/** The one connection, in the shape that Drizzle expects of PGlite. It starts Postgres again after a crash. */
export class Connection {
  #thread: Thread | undefined;
  #failedAt = -Infinity;
  #line: Promise<unknown> = Promise.resolve();
  #inLine = 0;
  #queriedAt = -Infinity;
  #lastTransactionMs = 0;

  constructor(
    private readonly directory: string,
    /** Throws if starting would be hopeless. */
    private readonly checkRoom: () => void,
  ) {}

  readonly query: Query = (...args) =>
    this.#inTurn((thread) => queryOn(thread)(...args).finally(() => (this.#queriedAt = performance.now())));

  transaction<Result>(work: (client: { query: Query }) => Promise<Result>): Promise<Result> {
    return this.#inTurn(async (thread) => {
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

  /** Lets queries go first for as long as the last transaction took. Otherwise each step of a page would wait for a whole one. */
  async giveWay(): Promise<void> {
    const until = performance.now() + Math.min(this.#lastTransactionMs, MOST_GIVEN_MS);
    while (performance.now() < until && (this.#inLine > 0 || performance.now() < this.#queriedAt + LULL_MS))
      await sleep(1);
  }

  async close(): Promise<void> {
    await this.#line;
    await this.#thread?.close();
    this.#failedAt = Infinity;
  }

  #inTurn<Result>(work: (thread: Thread) => Promise<Result>): Promise<Result> {
    this.#inLine++;
    const turn = this.#line.then(() => this.#living()).then(work);
    this.#line = turn.catch(() => {}).then(() => this.#inLine--);
    return turn;
  }

  async #living(): Promise<Thread> {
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
