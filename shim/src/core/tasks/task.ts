import type { Attributes, Context } from '@opentelemetry/api';
import {
  ATTR,
  type JobEvent,
  type JobState,
  type Outcome,
  ROLE,
  type TaskObserver,
} from '../../../../protocol/conventions.js';
import { scrub, withoutArguments } from '../../../../protocol/scrub.js';
import { withoutUndefined } from '../../collections.js';
import type { CallEnding } from '../ending.js';
import type { Monitor } from '../monitor.js';
import type { Progress } from '../progress-channel.js';
import { ProgressLog } from '../progress-log.js';
import { isFinal, type TaskSnapshot, withoutTaskId } from '../task-protocol.js';
import type { Listing } from '../tool-list.js';
import { labelled, messageOf } from '../upstream.js';
import { endingOfTask } from './ending.js';
import { InputClock } from './input-clock.js';

// A server's times are taken to be this exact, since some give whole seconds.
const CLOCK_SLACK_MS = 1_000;
// An end that was noticed later than this after the last look gives no usable duration.
const MAX_UNWATCHED_MS = 60_000;
// FastMCP gives the time of its reply as `lastUpdatedAt`, so a time this close to the request may say nothing.
const JUST_NOW_MS = 250;
const MAX_ANSWERS = 20;

const STATES: Partial<Record<Outcome, JobState>> = { ok: 'ready', cancelled: 'cancelled' };

const clamp = (value: number, min: number, max: number): number => Math.min(max, Math.max(min, value));

/** What is fixed about a task once it is first seen. Its times are on the monitor's clock. */
export interface TaskFacts {
  taskId: string;
  /** Its id on the dashboard. */
  id: string;
  observer: TaskObserver;
  /** The tool's name, which only those who saw the start know. */
  name?: string;
  /** The server's own `registerJob` reports it too. */
  served?: boolean;
  createdAt?: number;
  /** The same moment on the server's clock. */
  serverCreatedAt?: number;
  limitMs?: number;
  parent?: Context;
  /** What the list of tools said of the call that started it. */
  listing?: Listing;
}

interface TaskEnd {
  ending: CallEnding;
  at: number;
  /** The task ended at `at` or at any time before. */
  unseen: boolean;
  error?: string;
}

/** One native task as one observer knows it, reported as a job. */
export class Task {
  end?: TaskEnd;
  /** When it was last known to be unfinished. */
  pendingAt: number;
  reportedAt: number;
  ttlMs?: number;
  pollIntervalMs?: number;
  /** This observer cancelled it at its deadline. */
  timedOut = false;
  /** How many `tasks/result` requests are blocked on it. */
  waits = 0;
  /** Called after anything has been learned. */
  onChange?: () => void;
  /** The values to take out of its messages. Without them, no message is reported. */
  quotable?: unknown[];
  readonly #input = new InputClock();
  readonly #log = new ProgressLog(undefined);
  #updates = 0;
  #cancelRequested = false;
  #final?: TaskSnapshot;

  constructor(
    private readonly monitor: Monitor,
    readonly facts: TaskFacts,
  ) {
    this.reportedAt = monitor.now();
    this.pendingAt = facts.createdAt ?? -Infinity;
    this.#log.begin(this.reportedAt);
  }

  get isWaiting(): boolean {
    return this.#input.isWaiting;
  }

  ageMs(at: number): number {
    return Math.max(0, at - (this.facts.createdAt ?? at));
  }

  /** Its age, less the time in which it waited for its caller or this process was frozen. */
  workedMs(at: number): number {
    const frozenMs = this.monitor.freezes.upTo(this.monitor.now()).within(at - this.ageMs(at), at);
    return Math.max(0, this.ageMs(at) - this.#input.waitedMs(at) - frozenMs);
  }

  /** Takes a state that held at `askedAt` or later. Without that time, the server told of it as it came about. */
  see(seen: TaskSnapshot, askedAt?: number): void {
    const now = this.monitor.now();
    this.ttlMs = seen.ttlMs ?? this.ttlMs;
    this.pollIntervalMs = seen.pollIntervalMs ?? this.pollIntervalMs;
    const changedAt = this.#onOwnClock(seen.updatedAt);
    if (isFinal(seen.status)) return this.#seeEnd(seen, changedAt, askedAt);
    if (this.end) return;
    this.pendingAt = Math.max(this.pendingAt, askedAt ?? now);
    this.#changeInput(() =>
      this.#input.statusSeen(seen.status === 'input_required', Math.min(now, changedAt ?? now)),
    );
    if (seen.statusMessage) this.#note({ message: seen.statusMessage }, false);
    this.onChange?.();
  }

  /** Takes the legacy form's result, which comes apart from the status. `askedAt` is when it was asked for. */
  seeResult(result: unknown, askedAt: number): void {
    const now = this.monitor.now();
    const status = this.#final?.status ?? 'completed';
    const hasBlocked = now - askedAt > CLOCK_SLACK_MS;
    const unseen = !hasBlocked && now - this.pendingAt > MAX_UNWATCHED_MS;
    this.finish(endingOfTask({ ...this.#final, status, result }, this.facts.listing), now, unseen);
  }

  progress(update: Progress): void {
    if (this.end) return;
    this.pendingAt = this.monitor.now();
    this.#note(update, true);
  }

  asked(): void {
    this.#changeInput(() => this.#input.asked(this.monitor.now()));
  }

  /** The caller has answered a legacy task's request for input. */
  answered(answer: unknown): void {
    this.#keep(answer);
    this.#changeInput(() => this.#input.answered(this.monitor.now(), false));
  }

  /** One of its requests for input will never be answered. */
  unanswered(): void {
    this.#changeInput(() => this.#input.answered(this.monitor.now(), true));
  }

  /** The caller gave a modern task its input at `at`. */
  updated(answers: unknown, at: number): void {
    this.#keep(answers);
    this.#changeInput(() => this.#input.end(at));
  }

  cancelRequested(): void {
    this.#cancelRequested = true;
  }

  /** Ends the task. Later news can still show that it ended sooner, or that its result is an error. */
  finish(ending: CallEnding, at: number, unseen = false, reason?: string): void {
    // A server with several instances may know a task that one of them did not.
    const before = this.end?.ending.outcome === 'lost' ? undefined : this.end;
    const error = reason ?? this.#describe(ending);
    if (!before) {
      this.end = this.#isForWantOfInput(ending, at)
        ? { ending: { outcome: 'cancelled' }, at, unseen }
        : { ending, at, unseen, error };
      this.#input.end(at);
      this.#log.end(at);
    } else {
      const isBetter = before.ending.outcome === 'ok' || before.ending.outcome === 'error';
      const kept = isBetter && ending.outcome !== 'ok' ? ending : before.ending;
      this.end = {
        ending: kept,
        at: Math.min(before.at, at),
        unseen: before.unseen && unseen,
        error: before.error ?? (kept === ending ? error : undefined),
      };
    }
    const { end } = this;
    const isNews =
      !before ||
      end.ending.outcome !== before.ending.outcome ||
      end.at < before.at - 1 ||
      end.error !== before.error;
    if (isNews) this.report('ended');
    this.onChange?.();
    // The task is remembered for later requests, but its result can be large.
    if (!this.onChange) this.release();
  }

  /** Lets go of the arguments and the result. */
  release(): void {
    this.quotable = this.onChange = undefined;
    if (this.#final) this.#final.statusMessage = undefined;
    if (this.end) this.end.ending = { outcome: this.end.ending.outcome };
  }

  /** Every span about a task carries its whole state, so that any one can stand in for another that was lost. */
  attributes(event: JobEvent): Attributes {
    const { facts, end } = this;
    const now = this.monitor.now();
    const isAged = facts.createdAt !== undefined;
    const open = this.#cancelRequested ? 'cancel_requested' : 'pending';
    const progress = this.#log.attributes(now, (text) => text);
    // One status message does not show that the task reports as it goes.
    if (this.#updates < 2 && !end) progress[ATTR.longestGapMs] = undefined;
    return withoutUndefined({
      [ATTR.jobId]: facts.id,
      [ATTR.jobName]: facts.name,
      [ATTR.jobObserver]: facts.observer,
      [ATTR.jobServed]: facts.served,
      [ATTR.jobEvent]: event,
      [ATTR.jobState]: end ? (STATES[end.ending.outcome] ?? 'failed') : open,
      [ATTR.jobAgeMs]: isAged ? this.ageMs(now) : undefined,
      [ATTR.jobDurationMs]: end && isAged ? this.ageMs(end.at) : undefined,
      [ATTR.jobOutcome]: end?.ending.outcome,
      [ATTR.jobEndUnseen]: (end && (end.unseen || !isAged)) || undefined,
      [ATTR.jobError]: end?.error,
      [ATTR.jobLimitMs]: facts.limitMs,
      [ATTR.jobPollIntervalMs]: this.pollIntervalMs,
      [ATTR.jobWaiting]: this.isWaiting || undefined,
      [ATTR.jobWaitedMs]: this.#input.waitedMs(end?.at ?? now) || undefined,
      ...progress,
    });
  }

  report(event: JobEvent, more?: Attributes): void {
    this.reportedAt = this.monitor.now();
    this.monitor.startSpan(ROLE.job, { ...this.attributes(event), ...more }, this.facts.parent).end();
  }

  #seeEnd(told: TaskSnapshot, changedAt: number | undefined, askedAt: number | undefined): void {
    const now = this.monitor.now();
    // SDK 1.x keeps the last message of a task that fails without one, and that is no reason.
    const isStale = this.#log.latest && this.#redact(told.statusMessage) === this.#log.latest.message;
    const seen = isStale ? { ...told, statusMessage: undefined } : told;
    this.#final = { ...seen, result: undefined, error: undefined };
    // A server that never updates its time would have the task end before it was last seen working.
    const isCredible = changedAt !== undefined && changedAt >= this.pendingAt - CLOCK_SLACK_MS;
    const at = isCredible ? clamp(changedAt, this.pendingAt, now) : now;
    const unseen =
      askedAt !== undefined && at > askedAt - JUST_NOW_MS && at - this.pendingAt > MAX_UNWATCHED_MS;
    this.finish(endingOfTask(seen, this.facts.listing), at, unseen);
  }

  #isForWantOfInput({ outcome, upstream }: CallEnding, at: number): boolean {
    if (outcome === 'timeout') return this.isWaiting;
    return outcome === 'error' && !upstream?.status && this.#input.explainsFailure(at);
  }

  #onOwnClock(serverTime: number | undefined): number | undefined {
    const { createdAt, serverCreatedAt } = this.facts;
    if (serverTime === undefined || createdAt === undefined || serverCreatedAt === undefined)
      return undefined;
    return createdAt + serverTime - serverCreatedAt;
  }

  #changeInput(change: () => void): void {
    if (this.end) return;
    const was = this.isWaiting;
    change();
    if (this.isWaiting === was) return;
    const now = (this.pendingAt = this.monitor.now());
    // The caller's time is no gap in the task's progress.
    this.#log.begin(now);
    if (this.#log.latest) this.#log.latest.at = now;
    this.report(was ? 'input_given' : 'input_required');
    this.onChange?.();
  }

  #note(update: Partial<Progress>, repeatsCount: boolean): void {
    const now = this.monitor.now();
    const { latest } = this.#log;
    // A status message and a progress notification each leave what the other said.
    const message = this.#redact(update.message) ?? latest?.message;
    if (!this.#log.note({ total: latest?.total, ...update, message }, now, repeatsCount)) return;
    this.#updates++;
    if (this.#log.takeMilestone(this.ageMs(now), now)) this.report('progress');
  }

  #keep(answer: unknown): void {
    if (answer === undefined || !this.quotable) return;
    if (this.quotable.push(answer) > MAX_ANSWERS) this.quotable = undefined;
  }

  #redact(text: unknown): string | undefined {
    if (typeof text !== 'string' || !this.quotable) return undefined;
    return scrub(withoutArguments(withoutTaskId(text, this.facts.taskId), this.quotable)) || undefined;
  }

  /** As for a call, an exception's text is reported, and a result's never. */
  #describe({ outcome, upstream, error, summary }: CallEnding): string | undefined {
    if (outcome !== 'error' || !upstream) return summary;
    return labelled(upstream, summary ?? this.#redact(messageOf(error)) ?? '').trim() || undefined;
  }
}
