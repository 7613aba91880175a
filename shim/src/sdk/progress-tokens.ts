import { field, textField } from '../../../protocol/fields.js';
import type { Call } from '../call.js';
import type { Message } from './shapes.js';

const MAX_REMEMBERED = 1_000;
const TASK_ENDS: unknown[] = ['completed', 'failed', 'cancelled'];
const RELATED_TASK = 'io.modelcontextprotocol/related-task';

function trim(remembered: Set<unknown> | Map<unknown, unknown>): void {
  if (remembered.size > MAX_REMEMBERED) remembered.delete(remembered.keys().next().value);
}

/** What each progress token on one connection stands for. One that it never saw may be in use, and is not spent. */
export class ProgressTokens {
  readonly #calls = new Map<unknown, Call>();
  /** Least recently used first. */
  readonly #spent = new Set<unknown>();
  /** A task keeps the token of the call that made it, until it ends. */
  readonly #byTask = new Map<unknown, unknown>();

  open(call: Call): void {
    const { token } = call.progress;
    if (token === undefined) return;
    this.#calls.set(token, call);
    this.#spent.delete(token);
  }

  callOf(token: unknown): Call | undefined {
    return this.#calls.get(token);
  }

  isSpent(token: unknown): boolean {
    // A timer that a handler left running keeps its token from being forgotten.
    if (!this.#spent.delete(token)) return false;
    this.#spent.add(token);
    return true;
  }

  /** The call is over, and so is its handler. */
  close(call: Call): void {
    if (this.#forget(call)) this.#spend(call.progress.token);
  }

  /** Passes the token on, if the call's result is a task that has yet to end. */
  answered(call: Call, result: unknown): void {
    const taskId = textField(result, 'task', 'taskId');
    if (taskId === undefined || TASK_ENDS.includes(field(result, 'task', 'status'))) return;
    if (this.#forget(call)) trim(this.#byTask.set(taskId, call.progress.token));
  }

  /** Looks for the end of a task in a message to the caller: its status, or the answer to `tasks/result`. */
  noteTaskEnd({ params, result }: Message): void {
    if (this.#byTask.size === 0) return;
    const news = params ?? result;
    const taskId = TASK_ENDS.includes(field(news, 'status'))
      ? field(news, 'taskId')
      : field(result, '_meta', RELATED_TASK, 'taskId');
    const token = this.#byTask.get(taskId);
    if (this.#byTask.delete(taskId)) this.#spend(token);
  }

  #forget(call: Call): boolean {
    return this.#calls.get(call.progress.token) === call && this.#calls.delete(call.progress.token);
  }

  #spend(token: unknown): void {
    trim(this.#spent.add(token));
  }
}
