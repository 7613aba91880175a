import { META, type TaskObserver } from '../../../../protocol/conventions.js';
import { textField } from '../../../../protocol/fields.js';
import { getOrCreate, limitSize } from '../../collections.js';
import { isCounter, publicId } from '../../digest.js';
import { processWide } from '../../process-wide.js';
import type { BreakerTicket } from '../health.js';
import type { Monitor } from '../monitor.js';
import type { TaskSnapshot } from '../task-protocol.js';
import { Follower } from './follower.js';
import type { TaskAccess } from './requests.js';
import { Task, type TaskFacts } from './task.js';

const MAX_FOLLOWED = 2_000;
const MAX_REMEMBERED = 2_000;
const MAX_EARLY = 200;
const MAX_ARGUMENTS_LENGTH = 16 * 1024 * 1024;

/** What the call that started a task passes on to it. */
export interface TaskStart extends Pick<TaskFacts, 'limitMs' | 'parent' | 'listing'> {
  name: string;
  args: unknown;
  startedAt: number;
  ticket: BreakerTicket | undefined;
  access: TaskAccess | undefined;
  /** Whether heartbeats list it. */
  isListed: boolean;
}

/** Every observer gives a task the same id, so that the dashboard makes one job of their reports. */
function identify(
  { taskId, createdAt }: Pick<TaskSnapshot, 'taskId' | 'createdAt'>,
  result: unknown,
): Pick<TaskFacts, 'id' | 'name' | 'served'> {
  const [id, name] = ['id', 'name'].map((key) => textField(result, '_meta', META.job, key));
  if (id && name && /^[\da-f]{32}$/.test(id)) return { id, name, served: true };
  return { id: publicId('task', isCounter(taskId) ? `${createdAt} ${taskId}` : taskId) };
}

/** One server's tasks in this process. A task outlives the connection, and the server object, that started it. */
export class TaskTracker {
  readonly #followed = new Map<string, Follower>();
  /** The tasks that have ended, and those that another process started. */
  readonly #remembered = new Map<string, Task>();
  /** A quick task's status can arrive before the reply that creates it. */
  readonly #early = new Map<string, TaskSnapshot>();
  #argumentsLength = 0;

  constructor(private readonly monitor: Monitor) {}

  find(taskId: string): Task | undefined {
    return this.#followed.get(taskId)?.task ?? this.#remembered.get(taskId);
  }

  followerOf(taskId: string): Follower | undefined {
    return this.#followed.get(taskId);
  }

  /** Follows a task that `result` has just created. */
  start(created: TaskSnapshot, result: unknown, observer: TaskObserver, start: TaskStart): Task {
    const { monitor } = this;
    const { taskId } = created;
    const { name, limitMs, parent, listing, access, ticket } = start;
    // Whatever the server's clock says, the task was created during the call.
    const createdAt = Math.max(start.startedAt, this.#createdAt(created) ?? monitor.now());
    const times = { createdAt, serverCreatedAt: created.createdAt };
    const facts = {
      taskId,
      observer,
      name,
      limitMs,
      parent,
      listing,
      ...times,
      ...identify(created, result),
    };
    const task = new Task(monitor, facts);
    this.#followed.get(taskId)?.stop();
    if (this.#followed.size >= MAX_FOLLOWED) this.#followed.values().next().value?.stop();

    const given = JSON.stringify(start.args ?? null).length;
    const length = this.#argumentsLength + given <= MAX_ARGUMENTS_LENGTH ? given : 0;
    if (length) task.quotable = [start.args];
    this.#argumentsLength += length;
    const unlist = start.isListed ? monitor.listJob(() => task.attributes('progress')) : undefined;
    if (limitMs) monitor.freezes.watch(monitor.now());
    const onDone = (): void => {
      unlist?.();
      if (limitMs) monitor.freezes.unwatch();
      this.#argumentsLength -= length;
      this.#followed.delete(taskId);
      this.#remember(task);
    };
    this.#followed.set(taskId, new Follower(task, { now: monitor.now, access, ticket, onDone }));

    // SDK 1.x's reply can hold a task that has since changed, so the notification is the later news.
    const early = this.#early.get(taskId);
    this.#early.delete(taskId);
    task.see(created, start.startedAt);
    if (early) task.see(early, start.startedAt);
    return task;
  }

  /** Takes up a task that a reply tells of, and whose start this process did not see. */
  adopt(
    taskId: string,
    seen: TaskSnapshot | undefined,
    result: unknown,
    observer: TaskObserver,
  ): Task | undefined {
    if (!seen && isCounter(taskId)) return undefined;
    const times = { createdAt: seen && this.#createdAt(seen), serverCreatedAt: seen?.createdAt };
    const task = new Task(this.monitor, {
      taskId,
      observer,
      ...times,
      ...identify(seen ?? { taskId }, result),
    });
    this.#remember(task);
    return task;
  }

  /** A notification alone makes no job: SDK 1.x also sends them for the task behind a plain call, which is a call. */
  notified(seen: TaskSnapshot): void {
    const task = this.find(seen.taskId);
    if (task) task.see(seen);
    else limitSize(this.#early.set(seen.taskId, seen), MAX_EARLY);
  }

  #createdAt({ createdAt }: TaskSnapshot): number | undefined {
    return createdAt && this.monitor.now() - Math.max(0, Date.now() - createdAt);
  }

  #remember(task: Task): void {
    limitSize(this.#remembered.set(task.facts.taskId, task), MAX_REMEMBERED);
  }
}

const trackers = processWide('task trackers', () => new WeakMap<Monitor, TaskTracker>());

export const trackerFor = (monitor: Monitor): TaskTracker =>
  getOrCreate(trackers, monitor, () => new TaskTracker(monitor));
