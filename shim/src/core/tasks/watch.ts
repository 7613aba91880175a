import { type Attributes, ROOT_CONTEXT, trace } from '@opentelemetry/api';
import { ATTR, type JobEvent, type TaskObserver } from '../../../../protocol/conventions.js';
import { field } from '../../../../protocol/fields.js';
import { limitSize } from '../../collections.js';
import type { Call } from '../call.js';
import { shortName } from '../call-span.js';
import { CANCEL_METHOD, ELICITATION, type Message } from '../messages.js';
import type { Monitor } from '../monitor.js';
import { type Progress, PROGRESS_METHOD, progressTokenOf } from '../progress-channel.js';
import { isGivingUp } from '../questions.js';
import { timeoutReply } from '../replies.js';
import {
  readCreatedTask,
  readTask,
  relatedTaskOf,
  TASK_METHOD,
  type TaskSnapshot,
  withRelatedTask,
  writeTask,
} from '../task-protocol.js';
import { isUnknownTask } from './follower.js';
import type { TaskOffer, TaskRequest } from './requests.js';
import { isStandIn } from './stand-in.js';
import type { Task } from './task.js';
import { type TaskTracker, trackerFor } from './tracker.js';

const MAX_REMEMBERED = 2_000;
// FastMCP's question does not name its task, but comes straight after the news that the task needs input.
const QUESTION_FOLLOWS_MS = 2_000;

const EVENTS: Record<string, JobEvent | undefined> = {
  [TASK_METHOD.get]: 'get',
  [TASK_METHOD.result]: 'wait',
  [TASK_METHOD.update]: 'update',
  [TASK_METHOD.cancel]: 'cancel',
};

/** What an adapter says of its place between the caller and the server. */
export interface TaskVantage {
  observer: TaskObserver;
  monitor(): Monitor;
  /** Whether heartbeats list the tasks that start here. */
  lists: boolean;
  /** Whether all requests come from one caller, so that an unknown task cannot be just somebody else's. */
  hasOneCaller: boolean;
}

/** What a request did to a task, for the span that reports it. */
export interface TaskStep {
  task: Task;
  event: JobEvent;
  more?: Attributes;
}

/** Reads the tasks in one connection's messages, on any side. */
export class TaskWatch {
  /** A legacy task keeps the progress token of the call that started it. */
  readonly #tokens = new Map<unknown, string>();
  /** The task behind each of the server's open requests for input. */
  readonly #questions = new Map<unknown, Task>();

  readonly #started = new WeakSet<Task>();

  /** When each task said that it needs input, until its question comes. */
  readonly #aboutToAsk = new Map<string, number>();

  constructor(private readonly vantage: TaskVantage) {}

  get #tracker(): TaskTracker {
    return trackerFor(this.vantage.monitor());
  }

  /** Follows the task that a call's result has created, if it has. */
  started(call: Call, { params, accessTo }: TaskOffer, result: unknown): TaskStep | undefined {
    const created = readCreatedTask(result);
    if (!created || isStandIn(created.taskId)) return undefined;
    const { request, policy, startedAt, span, progress } = call;
    const { taskId } = created;
    request.taskId = taskId;
    const task = this.#tracker.start(created, result, this.vantage.observer, {
      name: shortName(request.tool) ?? request.method,
      args: request.args,
      startedAt,
      parent: trace.setSpanContext(ROOT_CONTEXT, span.context),
      limitMs: policy.taskTimeoutMs,
      listing: request.listing,
      ticket: call.ticket,
      access: accessTo?.(taskId),
      isListed: this.vantage.lists,
    });
    this.#started.add(task);
    const token = progressTokenOf(params);
    if (token !== undefined) limitSize(this.#tokens.set(token, taskId), MAX_REMEMBERED);
    progress.onReport = (update) => task.progress(update);
    return { task, event: 'start' };
  }

  began(request: TaskRequest): void {
    if (request.method !== TASK_METHOD.result) return;
    const task = this.#tracker.find(request.taskId);
    request.isWaiting = !!task;
    if (task) task.waits++;
  }

  /** The caller has given up on its request, which does nothing to the task. */
  left(request: TaskRequest): TaskStep | undefined {
    const task = request.isWaiting && this.#tracker.find(request.taskId);
    if (!task) return undefined;
    request.isWaiting = false;
    task.waits--;
    return { task, event: 'wait' };
  }

  answered(request: TaskRequest, { result, error }: Message): TaskStep | undefined {
    const { method, taskId, startedAt } = request;
    const event = Object.hasOwn(EVENTS, method) && EVENTS[method];
    this.left(request);
    if (!event || isStandIn(taskId)) return undefined;
    const tracker = this.#tracker;
    const follower = tracker.followerOf(taskId);
    if (error !== undefined) {
      if (event === 'get' && isUnknownTask(error)) follower?.vanished(this.vantage.hasOneCaller);
      // The error may be the task's own, or the request's.
      if (event === 'wait') void follower?.look();
      return undefined;
    }

    const seen = event === 'wait' ? undefined : readTask(result);
    const isNews = seen || event === 'wait';
    const task =
      tracker.find(taskId) ??
      (isNews ? tracker.adopt(taskId, seen, result, this.vantage.observer) : undefined);
    if (!task) return undefined;
    if (seen) task.see(seen, startedAt);
    else if (event === 'wait') task.seeResult(result, startedAt);
    else if (event === 'update') task.updated(field(request.params, 'inputResponses'), startedAt);
    if (event === 'cancel' && !task.end) {
      // A modern server only acknowledges a cancel, and its caller seldom asks again.
      task.cancelRequested();
      void follower?.look();
    }
    const fetched = event === 'wait' || seen?.result !== undefined;
    task.reportedAt = this.vantage.monitor().now();
    return { task, event, more: fetched ? { [ATTR.jobFetched]: true } : undefined };
  }

  /** Takes the result of `tasks/list`. */
  listed(result: unknown, askedAt: number): void {
    const tasks = field(result, 'tasks');
    for (const seen of Array.isArray(tasks) ? tasks.map(readTask) : [])
      if (seen) this.#tracker.followerOf(seen.taskId)?.task.see(seen, askedAt);
  }

  /** Takes a notification or a request that the server sends. */
  fromServer({ id, method, params }: Message): void {
    if (method === PROGRESS_METHOD) {
      const taskId = this.#tokens.get(field(params, 'progressToken'));
      if (taskId !== undefined) this.#tracker.find(taskId)?.progress(params as Progress);
    } else if (method === TASK_METHOD.status) {
      const seen = readTask(params);
      if (!seen) return;
      this.#tracker.notified(seen);
      if (seen.status === 'input_required')
        limitSize(this.#aboutToAsk.set(seen.taskId, this.vantage.monitor().now()), MAX_REMEMBERED);
    } else if (method === CANCEL_METHOD) {
      const task = this.#takeAsker(field(params, 'requestId'));
      if (isGivingUp(field(params, 'reason'))) task?.unanswered();
      else task?.answered(undefined);
    } else if (id !== undefined) {
      const taskId = relatedTaskOf(params) ?? (method === ELICITATION ? this.#nextToAsk() : undefined);
      if (taskId === undefined) return;
      this.#aboutToAsk.delete(taskId);
      const task = this.#tracker.find(taskId);
      if (task) limitSize(this.#questions.set(id, task), MAX_REMEMBERED);
      task?.asked();
    }
  }

  /** Whether an open request of the server's is taken for a task's. */
  hasAsked(id: unknown): boolean {
    return this.#questions.has(id);
  }

  /** No answer can come any more, so no task waits for one. */
  callerLeft(): void {
    for (const id of this.#questions.keys()) this.#takeAsker(id)?.unanswered();
  }

  /** Takes the caller's reply to one of the server's requests. */
  callerAnswered({ id, result }: Pick<Message, 'id' | 'result'>): void {
    this.#takeAsker(id)?.answered(field(result, 'content'));
  }

  /** The server knows only that a task was cancelled. If that was at its deadline, the caller is told so instead. */
  explained({ method, taskId }: TaskRequest, reply: Message): Message {
    const task = this.#tracker.find(taskId);
    if (!task?.timedOut) return reply;
    // A stranger must learn nothing of the task, and is refused with the same code as a cancelled task's result.
    if (isUnknownTask(reply.error) && !this.vantage.hasOneCaller && !this.#started.has(task)) return reply;
    const timeout = timeoutReply(task.facts.name ?? '', task.facts.limitMs ?? 0, 'timeout');
    const answer = (result: object): Message => ({ jsonrpc: '2.0', id: reply.id, result });
    if (method === TASK_METHOD.result)
      return field(reply.result, 'content') ? reply : answer(withRelatedTask(timeout, taskId));
    const seen = method === TASK_METHOD.get ? readTask(reply.result) : undefined;
    if (seen?.status !== 'cancelled') return reply;
    const { createdAt = Date.now(), updatedAt = Date.now() } = seen;
    const isModern = field(reply.result, 'resultType') !== undefined;
    const ended: Partial<TaskSnapshot> = isModern
      ? { status: 'completed', result: timeout }
      : { status: 'failed' };
    const statusMessage = timeout.content[0]?.text;
    return answer(
      writeTask(isModern ? 'modern' : 'legacy', { ...seen, createdAt, updatedAt, statusMessage, ...ended }),
    );
  }

  #takeAsker(questionId: unknown): Task | undefined {
    const task = this.#questions.get(questionId);
    this.#questions.delete(questionId);
    return task;
  }

  #nextToAsk(): string | undefined {
    for (const [taskId, at] of this.#aboutToAsk) {
      if (this.vantage.monitor().now() - at < QUESTION_FOLLOWS_MS) return taskId;
      this.#aboutToAsk.delete(taskId);
    }
    return undefined;
  }
}
