/** Decides whose statement runs next. No statement is interrupted, so each must be short. */

/** Ingest and alerts come first, then people's requests, and last the work that nobody is watching. */
const LANES = ['urgent', 'people', 'background'] as const;
export type Lane = (typeof LANES)[number];

/** A waiting lane earns this share of the time that the lanes before it take, so that a back-fill cannot shut pages out. */
const SHARES: Record<Lane, number> = { urgent: 0, people: 1 / 3, background: 1 / 8 };
// A lane goes first only once it has earned this much, so that it does not slow each short transaction of ingest.
const EARNED_MS = { least: 20, most: 80 };

interface Waiter {
  start: () => void;
  signal: AbortSignal | undefined;
  drop: (reason: unknown) => void;
}

interface Queue {
  lane: Lane;
  waiters: Waiter[];
  earnedMs: number;
  goesFirst: boolean;
}

/** Runs a statement or a transaction when its turn comes. */
export type TakeTurn = <Result>(work: () => PromiseLike<Result>) => Promise<Result>;

export class Turns {
  readonly #queues = LANES.map((lane): Queue => ({ lane, waiters: [], earnedMs: 0, goesFirst: false }));
  #running = 0;

  constructor(
    private readonly connections: number,
    private readonly clock: () => number = () => performance.now(),
  ) {}

  /** Once `signal` has aborted, work that has not begun never does. */
  in(lane: Lane, signal?: AbortSignal): TakeTurn {
    const queue = this.#queues[LANES.indexOf(lane)]!;
    return async (work) => {
      signal?.throwIfAborted();
      if (this.#running < this.connections) this.#running++;
      else await new Promise<void>((start, drop) => queue.waiters.push({ start, signal, drop }));
      const began = this.clock();
      try {
        return await work();
      } finally {
        this.#account(queue, this.clock() - began);
        // The pause lets the caller ask for its next statement before a later lane gets the connection.
        setImmediate(() => this.#handOver());
      }
    };
  }

  #account(ran: Queue, ms: number): void {
    ran.earnedMs = Math.max(0, ran.earnedMs - ms);
    ran.goesFirst &&= ran.earnedMs > 0;
    for (const later of this.#queues.slice(this.#queues.indexOf(ran) + 1)) {
      if (later.waiters.length === 0) continue;
      // One long turn earns its whole share, or a back-fill on a slow machine would leave pages almost nothing.
      const share = ms * SHARES[later.lane];
      later.earnedMs = Math.max(later.earnedMs, share, Math.min(EARNED_MS.most, later.earnedMs + share));
      later.goesFirst ||= later.earnedMs >= EARNED_MS.least;
    }
  }

  #handOver(): void {
    for (;;) {
      const waiting = this.#queues.filter(({ waiters }) => waiters.length > 0);
      const next = (waiting.find(({ goesFirst }) => goesFirst) ?? waiting[0])?.waiters.shift();
      if (!next) break;
      if (!next.signal?.aborted) return next.start();
      next.drop(next.signal.reason);
    }
    this.#running--;
  }
}
