import type { CallClock } from './call-clock.js';
import type { Policy } from './policy.js';

/** The limit on a call's own time, and the limit on its waits for its caller. */
export type Limit = keyof Pick<Policy, 'timeoutMs' | 'maxCallerWaitMs'>;

/** One call's timers. Its signal aborts when a limit passes, or when the caller's own signal aborts. */
export class Deadline {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  /** The limit that ended the call. */
  passed?: Limit;
  readonly #callerAborted = (): void => this.#controller.abort(this.callerSignal?.reason);
  readonly #timers: Partial<Record<Limit, NodeJS.Timeout>> = {};
  #isStopped = false;

  constructor(
    private readonly call: { policy: Policy; clock: CallClock },
    private readonly now: () => number,
    private readonly callerSignal: AbortSignal | undefined,
    /** Runs just before the signal aborts, and returns the reason to abort with. */
    private readonly onPassed: (limit: Limit, ms: number) => string,
  ) {
    if (callerSignal?.aborted) this.#callerAborted();
    else callerSignal?.addEventListener('abort', this.#callerAborted);
  }

  /** Sets a timer for the limit that is now being used up. Call it at the start, and when a wait begins or ends. */
  update(): void {
    const limit = this.#running;
    if (!this.#timers[limit]) this.#check(limit);
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timers.timeoutMs);
    clearTimeout(this.#timers.maxCallerWaitMs);
  }

  /** Stops listening to a caller's signal that outlives the call. */
  detach(): void {
    this.callerSignal?.removeEventListener('abort', this.#callerAborted);
  }

  get #running(): Limit {
    return this.call.clock.isWaiting ? 'maxCallerWaitMs' : 'timeoutMs';
  }

  /** A timer only prompts a look at the clock, which may have stood still since. Node's timers can also fire early. */
  #check(limit: Limit): void {
    this.#timers[limit] = undefined;
    const { policy, clock } = this.call;
    const ms = policy[limit];
    if (!ms || this.#isStopped || (limit === 'maxCallerWaitMs' && !clock.isWaiting)) return;
    const left = ms - (limit === 'timeoutMs' ? clock.ownMs(this.now()) : clock.waitedMs(this.now()));
    if (left <= 0) {
      this.stop();
      this.passed = limit;
      this.#controller.abort(new DOMException(this.onPassed(limit, ms), 'TimeoutError'));
    } else if (limit === this.#running)
      this.#timers[limit] = setTimeout(() => this.#check(limit), Math.ceil(left)).unref();
  }
}
