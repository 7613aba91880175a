/** Keeps one request open at the dashboard, which answers it when the server's overrides change. */
import { field, parseJson, textField } from '../../../../protocol/fields.js';
import { CONTROL_HOLD_MS, CONTROL_PATH } from '../../../../protocol/overrides.js';
import type { Destination } from '../../export/destination.js';
import { send } from '../../export/send.js';
import { outsideRequests } from '../../process-wide.js';
import { safely, warnOnce } from '../../warn.js';
import { type Moment, msBetween, thisMoment } from './moment.js';

const ANSWER_MS = CONTROL_HOLD_MS + 10_000;
// A socket keeps its process alive while it connects, even one that is unreferenced.
const CONNECT_MS = 3_000;
const FIRST_ANSWER_MS = 500;
// A request that lasted this long was held, even if a proxy then cut it off.
const HELD_MS = 5_000;
const RETRY = { leastMs: 1_000, mostMs: 15_000, refusedMs: 30_000, shareOfOutage: 1 / 60 };

export class OverridePoll {
  readonly #url: URL;
  #known = '';
  /** Only the newest request counts. There is none once the poll has stopped. */
  #asking?: { at: Moment };
  #isStopped = true;
  #failingSince?: number;
  /** When an attempt last got no answer at all, unless a call has come since. */
  #stalledAt = -Infinity;
  #timer?: NodeJS.Timeout;
  #first?: { answered: Promise<void>; done: () => void; timer: NodeJS.Timeout };

  constructor(
    private readonly destination: Destination,
    server: { server: string; environment: string },
    private readonly onAnswer: (overrides: readonly unknown[], askedAt: Moment) => void,
    /** When an export was last answered. */
    private readonly exportedAt = (): number => performance.now(),
  ) {
    this.#url = new URL(`..${CONTROL_PATH}?${new URLSearchParams(server).toString()}`, destination.url);
  }

  /** Starts, unless it is under way. A process that was frozen, as a serverless one is, has lost its request and starts anew. */
  start(): void {
    this.#stalledAt = -Infinity;
    if (!this.#isStopped && !this.#wasFrozen) return;
    this.stop();
    this.#isStopped = false;
    this.#known = '';
    let done!: () => void;
    const answered = new Promise<void>((resolve) => (done = resolve));
    outsideRequests(() => {
      // A dashboard that is down must not slow a call after every freeze.
      if (this.#failingSince === undefined)
        this.#first = { answered, done, timer: setTimeout(() => this.#endWait(), FIRST_ANSWER_MS).unref() };
      void this.#ask();
    });
  }

  stop(): void {
    this.#isStopped = true;
    this.#asking = undefined;
    clearTimeout(this.#timer);
    this.#endWait();
  }

  /** Present for the first half second, unless the dashboard has answered or failed. A call that awaits it keeps the process alive. */
  firstAnswer(): Promise<void> | undefined {
    this.#first?.timer.ref();
    return this.#first?.answered;
  }

  get #wasFrozen(): boolean {
    return !!this.#asking && msBetween(this.#asking.at, thisMoment()) > ANSWER_MS + HELD_MS;
  }

  #endWait(): void {
    clearTimeout(this.#first?.timer);
    this.#first?.done();
    this.#first = undefined;
  }

  async #ask(): Promise<void> {
    const asking = (this.#asking = { at: thisMoment() });
    const asked = this.#known;
    const url = `${this.#url.href}&${new URLSearchParams({ known: asked }).toString()}`;
    const answer = await send(
      { ...this.destination, url },
      undefined,
      () => (asked ? ANSWER_MS : 0),
      CONNECT_MS,
    );
    if (asking !== this.#asking) return;
    if (this.#wasFrozen) return this.start();
    this.#asking = undefined;
    const body = 'body' in answer && answer.status === 200 ? parseJson(answer.body) : undefined;
    const [overrides, version] = [field(body, 'overrides'), textField(body, 'version')];
    const wasHeld = !!asked && performance.now() - asking.at.monotonic >= HELD_MS;
    let pauseMs = 0;
    if (Array.isArray(overrides) && version) {
      this.#known = version;
      this.#failingSince = undefined;
      safely(() => this.onAnswer(overrides, asking.at));
      if (version === asked && !wasHeld) pauseMs = RETRY.leastMs;
    } else {
      // The next request asks for an answer at once, which shows whether the dashboard is there.
      this.#known = '';
      if (!wasHeld) pauseMs = this.#pauseAfterFailure('status' in answer ? answer.status : undefined);
    }
    if ('failure' in answer && !wasHeld && performance.now() - asking.at.monotonic > CONNECT_MS / 2)
      this.#stalledAt = performance.now();
    this.#endWait();
    this.#askAfter(pauseMs);
  }

  /**
   * Where packets are dropped, these attempts and the exporter's would take turns to keep a finished process alive. So
   * after one that stalled, the next waits for a call or for an export that gets through.
   */
  #askAfter(pauseMs: number): void {
    const next = (): void =>
      this.#stalledAt > this.exportedAt() ? this.#askAfter(RETRY.leastMs) : void this.#ask();
    // The jitter keeps a fleet that lost the dashboard together from coming back together.
    this.#timer = setTimeout(next, pauseMs * (1 + Math.random())).unref();
  }

  /** The exporter warns of a dashboard that is down. */
  #pauseAfterFailure(status = 503): number {
    const now = performance.now();
    this.#failingSince ??= now;
    if (status >= 500 || status === 408 || status === 429)
      return Math.min(
        RETRY.mostMs,
        Math.max(RETRY.leastMs, (now - this.#failingSince) * RETRY.shareOfOutage),
      );
    const hint = [401, 403].includes(status)
      ? "Check that the token's scope is ingest, and that it covers this server"
      : 'If it is a collector, set adviceEndpoint (--advice-endpoint) to the dashboard';
    warnOnce(
      'control',
      `${this.#url.origin} gives no overrides (HTTP ${status}), so none will apply. ${hint}`,
    );
    return RETRY.refusedMs;
  }
}
