import { MAX_DELAY_MS } from '../checks.js';

export interface RequestOptions {
  signal?: AbortSignal;
  timeout?: number;
  resetTimeoutOnProgress?: boolean;
  maxTotalTimeout?: number;
  onprogress?: unknown;
  task?: unknown;
}

const SDK_DEFAULT_MS = 60_000;
/** How far behind the guard's timer a library's is set. */
export const MARGIN_MS = 1_000;

const isResettable = (given: RequestOptions | undefined): boolean =>
  !!given?.resetTimeoutOnProgress && !!given.onprogress;

/** The limit that the caller's own options put on the whole call. A `timeout` that progress resets puts none. */
function callersLimit(given: RequestOptions | undefined, fallbackMs?: number): number | undefined {
  return isResettable(given) ? given?.maxTotalTimeout || undefined : (given?.timeout ?? fallbackMs);
}

/** The longest that a call can run, if anything limits it. */
export function limitOf(
  timeoutMs: number | undefined,
  given: RequestOptions | undefined,
): number | undefined {
  if (timeoutMs === undefined) return callersLimit(given, SDK_DEFAULT_MS);
  return Math.min(timeoutMs, callersLimit(given) ?? Infinity);
}

/** The guard's own timer for one call. The SDK's will not do, since progress can reset it. */
export class Deadline {
  /** What to call the SDK with. It cancels at the server when their signal aborts. */
  readonly options: RequestOptions;
  readonly #controller = new AbortController();
  readonly #relay = (): void => this.#controller.abort(this.given?.signal?.reason);
  readonly #ms: number | undefined;
  readonly #isGuards: boolean;
  #timer?: NodeJS.Timeout;
  #passed = false;

  constructor(
    timeoutMs: number,
    private readonly given: RequestOptions | undefined,
  ) {
    const callers = callersLimit(given) ?? Infinity;
    this.#isGuards = timeoutMs < callers;
    // The SDK keeps a plain `timeout` on time itself, but looks at `maxTotalTimeout` only when progress arrives.
    this.#ms = this.#isGuards || isResettable(given) ? Math.min(timeoutMs, callers) : undefined;
    const timeout = Math.min(given?.timeout ?? Infinity, timeoutMs + MARGIN_MS, MAX_DELAY_MS);
    this.options = { ...given, timeout, signal: this.#controller.signal };
    if (given?.signal?.aborted) this.#relay();
    else given?.signal?.addEventListener('abort', this.#relay);
    this.start();
  }

  /** Whether `timeoutMs` ended the call, and nothing that the caller passed to it. */
  get passed(): boolean {
    return this.#passed && this.#isGuards;
  }

  start(): void {
    if (this.#ms === undefined) return;
    this.#timer ??= setTimeout(() => {
      this.#passed = !this.#controller.signal.aborted;
      this.#controller.abort(new DOMException('Request timed out', 'TimeoutError'));
    }, this.#ms);
  }

  /** While the server waits for input, the time is not the server's. */
  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  end(): void {
    this.stop();
    this.given?.signal?.removeEventListener('abort', this.#relay);
  }
}
