import { TASK_UNHEARD_MS } from '../../../../protocol/conventions.js';
import { field } from '../../../../protocol/fields.js';
import { RPC } from '../../../../protocol/rpc-codes.js';
import { outsideRequests } from '../../process-wide.js';
import { safely } from '../../warn.js';
import type { BreakerTicket } from '../health.js';
import type { Message } from '../messages.js';
import { readTask, TASK_METHOD } from '../task-protocol.js';
import type { TaskAccess } from './requests.js';
import type { Task } from './task.js';

type Answer = Pick<Message, 'result' | 'error'>;

const LOOK_MS = { least: 1_000, usual: 30_000 };
const CHECKED_MS = { least: 5_000, most: 120_000 };
const MAX_FOLLOWED_MS = 24 * 3_600_000;
const ANSWER_MS = 5_000;
// A task that was unfinished this shortly before it expired is taken never to have finished.
const BEFORE_EXPIRY_MS = 250;
const UNKNOWN_TASK: unknown[] = [RPC.invalidParams, RPC.resourceNotFound];

export const isUnknownTask = (error: unknown): boolean => UNKNOWN_TASK.includes(field(error, 'code'));

interface Following {
  now: () => number;
  access: TaskAccess | undefined;
  ticket: BreakerTicket | undefined;
  /** Called once, when the task has ended or there is no more to learn of it. */
  onDone: () => void;
}

/**
 * Stays with a task whose start this process saw. It keeps the task's deadline and tells the breaker of its end. In the
 * server's own process it also looks at a task that nobody else asks about.
 */
export class Follower {
  #timer?: NodeJS.Timeout;
  #lookedAt: number;
  /** Set after a look that failed. */
  #retryAt = -Infinity;
  #isLooking = false;
  #hasReadEnd = false;
  #isDone = false;

  constructor(
    readonly task: Task,
    private readonly following: Following,
  ) {
    this.#lookedAt = following.now();
    task.onChange = () => this.#changed();
  }

  /** Asks the server how the task stands, unless that is under way. */
  async look(): Promise<void> {
    const { task } = this;
    const { access, now } = this.following;
    if (!access || this.#isLooking || this.#isDone) return;
    this.#isLooking = true;
    const askedAt = now();
    const { result, error } = await inTime(() => access.ask(TASK_METHOD.get));
    this.#retryAt = error === undefined ? -Infinity : now() + ANSWER_MS;
    safely(() => {
      const seen = readTask(result);
      if (seen) task.see(seen, askedAt);
      else if (isUnknownTask(error)) this.vanished(true);
    });
    if (task.end) {
      const stored = await inTime(async () => ({ result: await access.readResult?.() }));
      if (stored.result) safely(() => task.seeResult(stored.result, askedAt));
      this.#hasReadEnd = true;
    }
    this.#isLooking = false;
    this.#lookedAt = now();
    safely(() => this.#changed());
  }

  /** The server does not know the task. Unless `isCertain`, it may have told that to someone with no right to it. */
  vanished(isCertain: boolean): void {
    const { task } = this;
    const now = this.following.now();
    if (task.end) return;
    const expiresAt = this.#expiresAt();
    if (now < expiresAt - BEFORE_EXPIRY_MS) {
      if (isCertain) task.finish({ outcome: 'lost' }, task.pendingAt, false, 'The server no longer knows it');
      return;
    }
    const wasUnfinished = expiresAt - task.pendingAt <= 2 * (task.pollIntervalMs ?? 0) + LOOK_MS.least;
    if (wasUnfinished)
      task.finish({ outcome: 'timeout' }, Math.min(now, expiresAt), false, 'It expired before it finished');
    else this.stop();
  }

  stop(): void {
    if (this.#isDone) return;
    this.#isDone = true;
    clearTimeout(this.#timer);
    this.task.release();
    this.following.onDone();
  }

  #changed(): void {
    const { task } = this;
    const { access, ticket, now } = this.following;
    if (this.#isLooking || this.#isDone) return;
    clearTimeout(this.#timer);
    if (!task.end) {
      const wakeAt = Math.min(Math.max(this.#deadlineAt(), this.#retryAt), this.#lookAt(), this.#checkedAt());
      const wake = (): void => safely(() => this.#wake());
      outsideRequests(() => {
        this.#timer = setTimeout(wake, Math.max(1, wakeAt - now())).unref();
      });
      return;
    }
    // The legacy form's status leaves out the result, which may be an error, and its result leaves out the time.
    // A timeout needs neither, and the breaker must hear of it before the caller's next call.
    if (access?.readResult && !this.#hasReadEnd && !task.timedOut) return void this.look();
    ticket?.(task.end.ending, task.workedMs(task.end.at));
    this.stop();
  }

  #wake(): void {
    const { task } = this;
    const now = this.following.now();
    const isUnheard = now - task.pendingAt > TASK_UNHEARD_MS;
    if (now >= Math.max(this.#deadlineAt(), this.#retryAt))
      return isUnheard && this.#retryAt > -Infinity ? this.stop() : void this.#enforceDeadline();
    if (now >= this.#lookAt()) return void this.look();
    // A blocked `tasks/result` would have returned.
    if (task.waits > 0) task.pendingAt = now;
    if (now >= this.#checkedAt()) {
      if (task.pendingAt > task.reportedAt) task.report('checked');
      task.reportedAt = now;
    }
    if (
      ((isUnheard && task.waits === 0) || task.ageMs(now) > MAX_FOLLOWED_MS) &&
      this.#deadlineAt() === Infinity
    )
      this.stop();
    else this.#changed();
  }

  /** The task may have ended or asked for input unseen, so the server is asked first, and again if that fails. */
  async #enforceDeadline(): Promise<void> {
    const { task } = this;
    const { access, now } = this.following;
    await this.look();
    if (task.end || this.#isDone || now() < Math.max(this.#deadlineAt(), this.#retryAt)) return;
    task.timedOut = true;
    // The cancel goes first, so that a poll which follows the timeout finds the task stopped.
    if (access) void inTime(() => access.ask(TASK_METHOD.cancel));
    safely(() => task.finish({ outcome: 'timeout' }, now()));
  }

  #expiresAt(): number {
    return (this.task.facts.createdAt ?? 0) + (this.task.ttlMs ?? Infinity);
  }

  #deadlineAt(): number {
    const { task } = this;
    const now = this.following.now();
    return task.isWaiting ? Infinity : now + (task.facts.limitMs ?? Infinity) - task.workedMs(now);
  }

  /** Looks come further apart as the task ages, and then only if its caller's polls stay away. */
  #lookAt(): number {
    const { task } = this;
    if (!this.following.access?.isLocal) return Infinity;
    const last = Math.max(task.pendingAt, this.#lookedAt);
    const ageMs = task.ageMs(last);
    const usualMs = 1.5 * Math.max(task.pollIntervalMs ?? 0, Math.min(ageMs / 10, LOOK_MS.usual));
    const pauseMs = Math.max(LOOK_MS.least, Math.min(ageMs / 2, usualMs, CHECKED_MS.most));
    const beforeExpiry = this.#expiresAt() - BEFORE_EXPIRY_MS;
    return Math.min(last + pauseMs, beforeExpiry > last ? beforeExpiry : Infinity);
  }

  #checkedAt(): number {
    const { reportedAt } = this.task;
    return (
      reportedAt + Math.min(CHECKED_MS.most, Math.max(CHECKED_MS.least, this.task.ageMs(reportedAt) / 5))
    );
  }
}

/** Never rejects, and gives up on a server that does not answer. */
async function inTime(ask: () => Promise<Answer>): Promise<Answer> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<Answer>((resolve) => (timer = setTimeout(() => resolve({}), ANSWER_MS).unref()));
  try {
    return await Promise.race([ask(), late]);
  } catch (error) {
    return { error };
  } finally {
    clearTimeout(timer);
  }
}
