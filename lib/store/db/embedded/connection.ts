import { type Lane, Turns } from '../turns';
import { Thread } from './thread';
import type { QueryOptions } from './worker';

const RESTART_AFTER_MS = 1_000;

export type RunQuery = (text: string, params: unknown[], options?: QueryOptions) => Promise<unknown>;

/** What Drizzle expects of PGlite. */
export interface Client {
  query: RunQuery;
  transaction: <Result>(work: (client: { query: RunQuery }) => Promise<Result>) => Promise<Result>;
}

const queryOn =
  (thread: Thread): RunQuery =>
  (text, params, { rowMode, bytes } = {}) =>
    thread.send({ text, params, rowMode, bytes });

async function inTransaction<Result>(
  query: RunQuery,
  work: (client: { query: RunQuery }) => Promise<Result>,
): Promise<Result> {
  await query('begin', []);
  try {
    const result = await work({ query });
    await query('commit', []);
    return result;
  } catch (error) {
    await query('rollback', []).catch(() => {});
    throw error;
  }
}

/** The one connection, which all take in turns. It starts Postgres again after a crash. */
export class Connection {
  readonly #turns = new Turns(1);
  #thread: Thread | undefined;
  #failedAt = -Infinity;

  constructor(
    private readonly directory: string,
    /** Throws if the disk is too full for Postgres to start. */
    private readonly checkRoom: () => void,
  ) {}

  clientFor(lane: Lane, signal?: AbortSignal): Client {
    const take = this.#turns.in(lane, signal);
    return {
      query: (...args) => take(async () => queryOn(await this.#runningThread())(...args)),
      transaction: (work) => take(async () => inTransaction(queryOn(await this.#runningThread()), work)),
    };
  }

  close(): Promise<void> {
    return this.#turns.in('background')(async () => {
      await this.#thread?.close();
      this.#failedAt = Infinity;
    });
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
