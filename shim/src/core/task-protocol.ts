/**
 * MCP's native tasks on the wire. In the `legacy` form (2025-11-25) the client asks for a task. In the `modern` form
 * (the extension of 2026-07-28) the client declares that it can take one, and the server decides.
 */
import { isTaskMethod } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import { isObject } from '../checks.js';
import { withoutUndefined } from '../collections.js';
import { addMeta } from './messages.js';

export type TaskForm = 'legacy' | 'modern';

export const TASKS_EXTENSION = 'io.modelcontextprotocol/tasks';
/** The key in `_meta` that ties a legacy message to its task. */
export const RELATED_TASK = 'io.modelcontextprotocol/related-task';
export const CLIENT_CAPABILITIES = 'io.modelcontextprotocol/clientCapabilities';

/** Only the legacy form has `result`, `list` and `status`, and only the modern one has `update`. */
export const TASK_METHOD = {
  get: 'tasks/get',
  result: 'tasks/result',
  list: 'tasks/list',
  update: 'tasks/update',
  cancel: 'tasks/cancel',
  status: 'notifications/tasks/status',
} as const;

const STATUSES = ['working', 'input_required', 'completed', 'failed', 'cancelled'] as const;
export type TaskStatus = (typeof STATUSES)[number];

export const isFinal = (status: unknown): boolean =>
  status === 'completed' || status === 'failed' || status === 'cancelled';

/** How a task stands, in either form. Times are milliseconds since 1970, on the server's clock. */
export interface TaskSnapshot {
  taskId: string;
  status: TaskStatus;
  statusMessage?: string;
  createdAt?: number;
  updatedAt?: number;
  /** How long after its creation the server may forget the task. */
  ttlMs?: number;
  pollIntervalMs?: number;
  /** The modern form gives a completed task's result, or a failed one's JSON-RPC error, with its status. */
  result?: unknown;
  error?: unknown;
}

/** The form in which a request can take a task for an answer. A legacy one can take nothing else. */
export function taskFormOf(params: unknown): TaskForm | undefined {
  if (field(params, '_meta', CLIENT_CAPABILITIES, 'extensions', TASKS_EXTENSION)) return 'modern';
  return isObject(field(params, 'task')) ? 'legacy' : undefined;
}

/** The task that a `tasks/*` request is about. */
export const taskIdOf = (method: string | undefined, params: unknown): string | undefined =>
  isTaskMethod(method) ? textField(params, 'taskId') : undefined;

/** An id as short as `7` turns up in a text by chance, and is no secret. */
export const withoutTaskId = (text: string, taskId = ''): string =>
  taskId.length > 3 ? text.replaceAll(taskId, '[task]') : text;

export const relatedTaskOf = (holder: unknown): string | undefined =>
  textField(holder, '_meta', RELATED_TASK, 'taskId');

export const withRelatedTask = (holder: unknown, taskId: string): object =>
  addMeta(holder, { [RELATED_TASK]: { taskId } });

/** Reads a task from the result of `tasks/get` or `tasks/cancel`, a status notification or an entry of a list. */
export function readTask(task: unknown): TaskSnapshot | undefined {
  const taskId = textField(task, 'taskId');
  const status = STATUSES.find((known) => known === field(task, 'status'));
  if (taskId === undefined || !status) return undefined;
  const time = (key: string): number | undefined => Date.parse(textField(task, key) ?? '') || undefined;
  const length = (key: string): number | undefined => {
    const ms = field(task, `${key}Ms`) ?? field(task, key);
    return typeof ms === 'number' && ms > 0 ? ms : undefined;
  };
  return {
    taskId,
    status,
    statusMessage: textField(task, 'statusMessage'),
    createdAt: time('createdAt'),
    updatedAt: time('lastUpdatedAt'),
    ttlMs: length('ttl'),
    pollIntervalMs: length('pollInterval'),
    result: field(task, 'result') ?? undefined,
    error: field(task, 'error') ?? undefined,
  };
}

/** Reads the task that a request's result has created, if it has. */
export function readCreatedTask(result: unknown): TaskSnapshot | undefined {
  const task = field(result, 'resultType') === 'task' ? result : field(result, 'task');
  return task ? readTask(task) : undefined;
}

export type TaskToWrite = TaskSnapshot & { createdAt: number; updatedAt: number };

/** Writes a task as `tasks/get` answers it. The legacy form leaves the result to `tasks/result`. */
export function writeTask(form: TaskForm, task: TaskToWrite): object {
  const { taskId, status, statusMessage, ttlMs, pollIntervalMs, result, error } = task;
  const ttl = ttlMs === undefined ? null : Math.ceil(ttlMs);
  const pollInterval = pollIntervalMs && Math.ceil(pollIntervalMs);
  return withoutUndefined({
    taskId,
    status,
    statusMessage,
    createdAt: new Date(task.createdAt).toISOString(),
    lastUpdatedAt: new Date(task.updatedAt).toISOString(),
    ...(form === 'legacy'
      ? { ttl, pollInterval }
      : {
          resultType: 'complete',
          ttlMs: ttl,
          pollIntervalMs: pollInterval,
          result: isObject(result) ? { resultType: 'complete', ...result } : undefined,
          error,
        }),
  });
}

/** Writes the result of the request that created a task. */
export function writeCreatedTask(form: TaskForm, task: TaskToWrite): object {
  const written = writeTask(form, { ...task, result: undefined, error: undefined });
  return form === 'legacy' ? { task: written } : { ...written, resultType: 'task' };
}
