import { META } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import { safely } from '../warn.js';

export interface Progress {
  /** How much is done. It should rise with each report. */
  progress: number;
  total?: number;
  message?: string;
}

export type Notify = (notification: { method: string; params?: object }) => Promise<unknown>;

/** Where a call's notifications go. A caller that wants no progress sends no token. */
export type ProgressTarget = { token?: string | number; notify?: Notify };

export function progressTokenOf(params: unknown): ProgressTarget['token'] {
  const token = field(params, '_meta', 'progressToken');
  return typeof token === 'string' || typeof token === 'number' ? token : undefined;
}

export const finite = (value?: number): number | undefined => (Number.isFinite(value) ? value : undefined);

export const PROGRESS_METHOD = 'notifications/progress';
const KEEPALIVE_METHOD = 'notifications/tailwatch/keepalive';
// A client that reads progress and the result in one chunk forgets the token first, and reports an error.
const GAP_BEFORE_REPLY_MS = 25;

/** Everything that one call tells its caller before the result, in order. */
export class ProgressChannel {
  /** The handler's last report. Partial results and keepalives are not progress. */
  latest?: Progress & { at: number };
  firstAt?: number;
  count = 0;
  /** A task that the call started takes the handler's later reports. */
  onReport?: (update: Progress) => void;

  #lastOnWire?: number;
  #lastSentAt = -Infinity;
  #partials = 0;
  #closed = false;
  #sending?: Promise<void>;
  #keepAlive?: NodeJS.Timeout;

  constructor(
    readonly target: ProgressTarget,
    private readonly now = (): number => performance.now(),
  ) {}

  report(update: Progress): Promise<void> {
    if (!this.#note(update)) return Promise.resolve();
    safely(() => this.onReport?.(update));
    const { progress, total, message } = update;
    return this.#sendProgress({ progress: this.#rising(progress), total, message });
  }

  partial(chunk: string): Promise<void> {
    return this.#repeat({ message: chunk, _meta: { [META.partial]: this.#partials++ } });
  }

  /** Takes note of progress that the handler sends through the SDK, and returns the value to put on the wire. */
  observe(update: Progress): number {
    if (!this.#note(update) || this.#closed) return update.progress;
    this.#keepAlive?.refresh();
    this.#lastSentAt = this.now();
    // The handler's values change only if the shim's own notifications have gone past them.
    this.#lastOnWire = this.#sending ? this.#rising(update.progress) : update.progress;
    return this.#lastOnWire;
  }

  /** `needsBytes` means that the connection may idle out, so a caller that sent no token is notified too. */
  keepAliveEvery(ms: number, needsBytes: boolean): void {
    if (this.#closed || (this.target.token === undefined && !needsBytes)) return;
    this.#keepAlive = setInterval(() => {
      if (this.target.token === undefined) void this.#send({ method: KEEPALIVE_METHOD });
      else void this.#repeat({ message: this.latest?.message, _meta: { [META.keepAlive]: true } });
    }, ms).unref();
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#keepAlive);
  }

  /** Who has notified the caller so far. The handler does that through the SDK. */
  get sentBy(): 'shim' | 'handler' | undefined {
    return this.#sending ? 'shim' : this.#lastOnWire === undefined ? undefined : 'handler';
  }

  /** Closes the channel, and resolves once a reply can safely follow. */
  async drain(): Promise<void> {
    this.close();
    await this.#sending;
    const wait = this.#lastSentAt + GAP_BEFORE_REPLY_MS - this.now();
    if (wait > 0) await new Promise((resolve) => setTimeout(resolve, wait));
  }

  #note({ progress, total, message }: Progress): boolean {
    if (!Number.isFinite(progress)) return false;
    const at = this.now();
    this.latest = {
      progress,
      total: finite(total),
      message: typeof message === 'string' ? message : undefined,
      at,
    };
    this.firstAt ??= at;
    this.count++;
    return true;
  }

  /** MCP requires each value to exceed the last, so a repeat rises by an amount that no display shows. */
  #rising(value: number): number {
    const last = this.#lastOnWire;
    return last === undefined || value > last ? value : last + Math.max(Math.abs(last), 1) * 1e-12;
  }

  #repeat(extra: object): Promise<void> {
    const progress = this.#rising(this.#lastOnWire ?? 0);
    return this.#sendProgress({ progress, total: this.latest?.total, ...extra });
  }

  #sendProgress(params: Progress): Promise<void> {
    if (this.target.token === undefined) return Promise.resolve();
    this.#lastOnWire = params.progress;
    return this.#send({ method: PROGRESS_METHOD, params: { progressToken: this.target.token, ...params } });
  }

  #send(notification: Parameters<Notify>[0]): Promise<void> {
    if (this.#closed) return Promise.resolve();
    this.#keepAlive?.refresh();
    const previous = this.#sending;
    this.#sending = (async () => {
      if (previous) await previous;
      try {
        await this.target.notify?.(notification);
      } catch {
        // The caller has gone, which the call's outcome records.
      }
      this.#lastSentAt = this.now();
    })();
    return this.#sending;
  }
}
