import { WHOLE_SERVER } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import { inWords } from '../duration.js';
import { safely } from '../warn.js';
import { CallSpan } from './call-span.js';
import type { Circuits, Refusal } from './circuits.js';
import { Deadline } from './deadline.js';
import type { CallEnding, HandlerState } from './ending.js';
import { askIsFailure, healthForClient, healthOf } from './health.js';
import type { Policy } from './policy.js';
import { ProgressChannel } from './progress-channel.js';
import { timeoutReply, unavailableReply } from './replies.js';
import type { RequestFacts } from './request.js';
import type { SpanSource } from './span-source.js';

/** Where a call reports to. On a server or a proxy, that is its `Monitor`. */
export interface CallTracker {
  spans: SpanSource;
  circuits: Pick<Circuits, 'admit' | 'record'>;
  now: () => number;
  ended?(call: Call): void;
  workEnded?(call: Call): void;
}

// A handler that honours its signal needs a moment to return, which does not count as running past the call's end.
const UNWIND_MS = 50;

/**
 * The life cycle of one request, on any side. `run` takes it through the breaker and the deadline, `settle` fixes
 * its outcome and tells the breaker, and `report` sends its span.
 */
export class Call {
  readonly span: CallSpan;
  readonly startedAt: number;
  readonly handler: HandlerState = { entered: false };
  /** Set once the caller has its answer or has gone. */
  ending?: CallEnding;
  deadline?: Deadline;
  hasRun = false;
  /** Whether the work that `run` began is still going on, which it can be after the ending. */
  working = false;
  #endedAt = 0;
  #epoch?: number;
  #reported = false;

  constructor(
    private readonly tracker: CallTracker,
    readonly request: RequestFacts,
    readonly policy: Policy = {},
    readonly progress = new ProgressChannel({}, tracker.now),
  ) {
    const now = tracker.now();
    this.startedAt = request.startedAt ?? now;
    this.span = new CallSpan(tracker.spans, this, now - this.startedAt);
  }

  /** Resolves to the work's result, or to the shim's own reply if the breaker refuses or the deadline passes. */
  async run<Signal extends AbortSignal | undefined>(
    callerSignal: Signal,
    work: (signal: Signal | AbortSignal) => unknown,
    onWorkEnd?: () => void,
  ): Promise<unknown> {
    const { side, tool = '' } = this.request;
    this.hasRun = true;
    const refusal = safely(() => this.admit());
    if (refusal) {
      this.settle({ outcome: 'rejected' });
      const what = side === 'server' ? `Tool "${tool}"` : `Server "${this.tracker.spans.serverName}"`;
      return unavailableReply(what, refusal);
    }

    this.working = true;
    const { timeoutMs } = this.policy;
    const timedOut = timeoutMs ? this.#startDeadline(timeoutMs, callerSignal) : undefined;
    const worked = (async () => {
      let outcome: 'ok' | 'error' = 'error';
      try {
        const result = await work(this.deadline?.signal ?? callerSignal);
        if (field(result, 'isError') !== true) outcome = 'ok';
        return result;
      } catch (error) {
        this.handler.thrown ??= { error };
        throw error;
      } finally {
        this.deadline?.stop();
        safely(() => this.workEnded(outcome));
        onWorkEnd?.();
      }
    })();
    return timedOut ? Promise.race([timedOut, worked]) : worked;
  }

  /** Asks the breaker, and returns its refusal if there is one. Only an admitted call's outcome counts for it. */
  admit(): Refusal | undefined {
    if (!this.policy.breaker || this.ending) return undefined;
    const admission = this.tracker.circuits.admit(this.#circuit, this.policy.breaker, this.tracker.now());
    if (!('epoch' in admission)) return admission;
    this.#epoch = admission.epoch;
    return undefined;
  }

  /** Fixes the outcome and tells the breaker. Only the first ending counts. */
  settle(ending: CallEnding): void {
    if (this.ending) return;
    this.ending = ending;
    const now = (this.#endedAt = this.tracker.now());
    this.progress.close();
    const [breaker, epoch] = [this.policy.breaker, this.#epoch];
    if (!breaker || epoch === undefined) return;
    const { side, tool = '' } = this.request;
    const override = askIsFailure(breaker.isFailure, tool, ending, now - this.startedAt);
    const health = (side === 'client' ? healthForClient : healthOf)(ending, override);
    safely(() => this.tracker.circuits.record(this.#circuit, breaker, { epoch, health }, now));
  }

  /** Sends the span. `undelivered` means that the reply could not be written, so the caller never had it. */
  report(undelivered = false): void {
    if (!this.ending || this.#reported) return;
    this.#reported = true;
    const isLost = undelivered && ['ok', 'error'].includes(this.ending.outcome);
    this.tracker.ended?.(this);
    this.span.end(isLost ? { outcome: 'disconnected' } : this.ending, this.#endedAt - this.startedAt);
  }

  end(ending: CallEnding): void {
    this.settle(ending);
    this.report();
  }

  /** The handler has returned, or the process is ending under it (`lost`). If it ran past the ending, that is reported. */
  workEnded(outcome: 'ok' | 'error' | 'lost'): void {
    if (!this.working) return;
    this.working = false;
    this.tracker.workEnded?.(this);
    if (!this.ending || this.request.side === 'client' || this.request.wait) return;
    const now = this.tracker.now();
    if (now - this.#endedAt > UNWIND_MS) this.span.followUp(outcome, now - this.startedAt);
  }

  /** From outside a server nobody can tell which tools fail together, so there is one breaker for all. */
  get #circuit(): string {
    return this.request.side === 'server' ? (this.request.tool ?? '') : WHOLE_SERVER;
  }

  #startDeadline(ms: number, callerSignal: AbortSignal | undefined): Promise<unknown> {
    const { side, tool = '' } = this.request;
    const outcome = side === 'client' ? 'client_timeout' : 'timeout';
    return new Promise((resolve) => {
      this.deadline = new Deadline(ms, this.tracker.now, callerSignal, () => {
        safely(() => this.end({ outcome }));
        resolve(timeoutReply(tool, ms, outcome));
        // A client's reason goes to the server in its cancel, and a server's to the tool's handler.
        return side === 'client' ? 'Request timed out' : `The tool's deadline of ${inWords(ms)} passed`;
      });
      this.deadline.start(this.startedAt);
    });
  }
}
