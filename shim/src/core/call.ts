import { trace } from '@opentelemetry/api';
import { WHOLE_SERVER } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import { hasProbeMark } from '../../../protocol/probe-mark.js';
import { inWords } from '../duration.js';
import { safely } from '../warn.js';
import { CallClock, LEFT_BY_CALLER, type NoAnswer, type Wait } from './call-clock.js';
import { CallSpan } from './call-span.js';
import type { Circuits, Refusal } from './circuits.js';
import { Deadline } from './deadline.js';
import type { CallEnding, HandlerState } from './ending.js';
import type { FreezeWatch } from './freezes.js';
import { askIsFailure, type BreakerTicket, healthForClient, healthOf } from './health.js';
import type { Policy } from './policy.js';
import { ProgressChannel } from './progress-channel.js';
import { timeoutReply, unansweredReply, unavailableReply } from './replies.js';
import type { RequestFacts } from './request.js';
import type { SpanSource } from './span-source.js';
import { readCreatedTask } from './task-protocol.js';
import type { TaskCall } from './tasks/requests.js';

/** Where a call reports to. On a server or a proxy, that is its `Monitor`. */
export interface CallTracker {
  spans: SpanSource;
  circuits: Pick<Circuits, 'admit' | 'record'> & Partial<Pick<Circuits, 'refusal'>>;
  now: () => number;
  freezes: FreezeWatch;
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
  readonly clock: CallClock;
  readonly handler: HandlerState = { entered: false };
  /** Set once the caller has its answer or has gone. */
  ending?: CallEnding;
  endedAt = 0;
  /** The call ended before the server had answered it: a limit passed, or its caller left. */
  isCutOff = false;
  deadline?: Deadline;
  /** Set if the request may start a native task, or is about one. */
  task?: TaskCall;
  hasRun = false;
  /** Whether the work that `run` began is still going on, which it can be after the ending. */
  working = false;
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
    tracker.freezes.watch(now);
    this.clock = new CallClock(this.startedAt, tracker.freezes);
    this.span = new CallSpan(tracker.spans, this, now - this.startedAt);
  }

  /** Resolves to the work's result, or to the shim's own reply if the breaker refuses or a limit passes. */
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
      const what =
        side === 'server' || refusal.byHand ? `Tool "${tool}"` : `Server "${this.tracker.spans.serverName}"`;
      return unavailableReply(what, refusal);
    }

    this.working = true;
    // The work can outlast the call.
    this.tracker.freezes.watch(this.tracker.now());
    const { timeoutMs, maxCallerWaitMs } = this.policy;
    const timedOut = timeoutMs || maxCallerWaitMs ? this.#startDeadline(callerSignal) : undefined;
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
    const { refusedForMs } = this.policy;
    if (refusedForMs) return { retryInMs: refusedForMs, probing: false, byHand: true };
    if (!this.policy.breaker || this.ending) return undefined;
    // The dashboard's probes must neither open a circuit, nor keep one closed while callers' calls fail.
    if (
      this.request.side !== 'client' &&
      hasProbeMark(trace.getSpanContext(this.request.parent)?.traceId ?? '')
    )
      return this.tracker.circuits.refusal?.(this.#circuit, this.policy.breaker, this.tracker.now());
    const admission = this.tracker.circuits.admit(this.#circuit, this.policy.breaker, this.tracker.now());
    if (!('epoch' in admission)) return admission;
    this.#epoch = admission.epoch;
    return undefined;
  }

  /** It holds nothing else of the call, since a task keeps it for as long as it runs. */
  get ticket(): BreakerTicket | undefined {
    const [breaker, epoch] = [this.policy.breaker, this.#epoch];
    if (!breaker || epoch === undefined) return undefined;
    const [{ circuits, now }, { side, tool = '' }, circuit] = [this.tracker, this.request, this.#circuit];
    return (ending, durationMs) => {
      const override = askIsFailure(breaker.isFailure, tool, ending, durationMs);
      const health = (side === 'client' ? healthForClient : healthOf)(ending, override);
      safely(() => circuits.record(circuit, breaker, { epoch, health }, now()));
    };
  }

  /** The call waits for its caller, which pauses its deadline. */
  beginWait(wait: Wait): void {
    const [breaker, epoch, health] = [this.policy.breaker, this.#epoch, { kind: 'waiting' } as const];
    if (breaker && epoch !== undefined && !this.clock.hasWaited && !this.ending)
      safely(() => this.tracker.circuits.record(this.#circuit, breaker, { epoch, health }, wait.from));
    this.clock.beginWait(wait);
    this.deadline?.update();
  }

  endWait(wait: Wait, noAnswer?: NoAnswer): void {
    this.clock.endWait(wait, this.tracker.now(), noAnswer);
    this.deadline?.update();
  }

  /** Fixes the outcome and tells the breaker. Only the first ending counts. */
  settle(ending: CallEnding): void {
    if (this.ending) return;
    const now = this.tracker.now();
    this.isCutOff = LEFT_BY_CALLER.has(ending.outcome);
    const excused = this.clock.excuse(ending, now);
    this.#fix(excused ? { outcome: excused } : ending, now);
  }

  /** Sends the span. `undelivered` means that the reply could not be written, so the caller never had it. */
  report(undelivered = false): void {
    if (!this.ending || this.#reported) return;
    this.#reported = true;
    const isLost = undelivered && ['ok', 'error'].includes(this.ending.outcome);
    this.tracker.ended?.(this);
    if (this.ending.isRedirected) return;
    this.span.end(isLost ? { outcome: 'disconnected' } : this.ending, this.endedAt - this.startedAt);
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
    this.tracker.freezes.unwatch();
    if (!this.ending || this.request.side === 'client' || this.request.wait) return;
    const now = this.tracker.now();
    if (this.clock.ownMs(now, this.endedAt) > UNWIND_MS) this.span.followUp(outcome, now - this.startedAt);
  }

  #fix(ending: CallEnding, now: number): void {
    this.ending = ending;
    this.endedAt = now;
    this.tracker.freezes.unwatch();
    this.progress.close();
    // A call that starts a task counts for the breaker when the task ends, or each start would break a run of failures.
    if (this.task && ending.outcome === 'ok' && !this.span.jobAttributes && readCreatedTask(ending.result))
      return;
    this.ticket?.(ending, this.clock.ownMs(now));
  }

  /** From outside a server nobody can tell which tools fail together, so there is one breaker for all. */
  get #circuit(): string {
    return this.request.side === 'server' ? (this.request.tool ?? '') : WHOLE_SERVER;
  }

  #startDeadline(callerSignal: AbortSignal | undefined): Promise<unknown> {
    const { side, tool = '' } = this.request;
    return new Promise((resolve) => {
      this.deadline = new Deadline(this, this.tracker.now, callerSignal, (limit, ms) => {
        const isUnanswered = limit === 'maxCallerWaitMs';
        const outcome = isUnanswered ? 'cancelled' : side === 'client' ? 'client_timeout' : 'timeout';
        if (!this.ending) {
          this.isCutOff = true;
          safely(() => this.#fix({ outcome }, this.tracker.now()));
        }
        safely(() => this.report());
        resolve(isUnanswered ? unansweredReply(tool, ms) : timeoutReply(tool, ms, outcome));
        // The reason goes to the tool's handler, or in a cancel to the server, which reads it as an outcome.
        if (isUnanswered) return `The caller gave no answer within ${inWords(ms)}`;
        return side === 'server' ? `The tool's deadline of ${inWords(ms)} passed` : 'Request timed out';
      });
      this.deadline.update();
    });
  }
}
