import type { TaskForm } from '../task-protocol.js';

type Answer = { result?: unknown; error?: unknown };

/** An observer's own way to ask the server about a task, with the rights of the caller that started it. */
export interface TaskAccess {
  ask(method: 'tasks/get' | 'tasks/cancel'): Promise<Answer>;
  /** The server is in this process and stays awake, so the task can be looked at unasked. */
  isLocal?: boolean;
  /** Reads a finished legacy task's result, without it counting as fetched. */
  readResult?(): Promise<unknown>;
}

/** A request that can take a task for an answer. */
export interface TaskOffer {
  form: TaskForm;
  params: unknown;
  accessTo?: (taskId: string) => TaskAccess;
}

/** A caller's request about one task. */
export interface TaskRequest {
  method: string;
  taskId: string;
  params: unknown;
  startedAt: number;
  /** It blocks on a task that is known here. */
  isWaiting?: boolean;
}

export type TaskCall = TaskOffer | TaskRequest;
