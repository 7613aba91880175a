import { field, textField } from '../../../protocol/fields.js';
import { limitSize } from '../collections.js';
import type { Call } from './call.js';
import { type Message } from './messages.js';
import type { Progress } from './progress-channel.js';
import { isFinal, relatedTaskOf } from './task-protocol.js';

const MAX_REMEMBERED = 1_000;

/** Tracks one connection's progress tokens. A token is spent once its call or task is over; an unknown one is not. */
export class ProgressTokens {
  readonly #calls = new Map<unknown, Call>();
  /** The least recently used comes first. */
  readonly #spent = new Set<unknown>();
  /** A task keeps the token of the call that made it, until it ends. */
  readonly #byTask = new Map<unknown, unknown>();

  open(call: Call): void {
    const { token } = call.progress.target;
    if (token === undefined) return;
    this.#calls.set(token, call);
    this.#spent.delete(token);
  }

  /** Records a progress notification that the server sent for the request `sender`, and returns what to pass on. */
  check(message: Message, sender: unknown): { message: Message; isLate: boolean } {
    const token = field(message.params, 'progressToken');
    const call = this.#calls.get(token);
    // Using a spent token renews it, so that one which a forgotten timer keeps reporting on stays known.
    if (!call) return { message, isLate: this.#spent.delete(token) && !!this.#spent.add(token) };
    // A caller may use a token again once its call has ended, while the earlier handler still reports on it.
    if (sender !== undefined && sender !== call.request.id) return { message, isLate: true };
    const update = message.params as Progress;
    const progress = call.progress.observe(update);
    const passed = progress === update.progress ? message : { ...message, params: { ...update, progress } };
    return { message: passed, isLate: !!call.ending };
  }

  close(call: Call): void {
    if (this.#forget(call)) this.#spend(call.progress.target.token);
  }

  /** Moves the token to the task that a call's result names, if that task is still running. */
  answered(call: Call, result: unknown): void {
    const taskId = textField(result, 'task', 'taskId');
    if (taskId === undefined || isFinal(field(result, 'task', 'status'))) return;
    if (this.#forget(call)) limitSize(this.#byTask.set(taskId, call.progress.target.token), MAX_REMEMBERED);
  }

  /** Looks for the end of a task in a message to the caller: its status, or the answer to `tasks/result`. */
  noteTaskEnd({ params, result }: Message): void {
    if (this.#byTask.size === 0) return;
    const news = params ?? result;
    const taskId = isFinal(field(news, 'status')) ? field(news, 'taskId') : relatedTaskOf(result);
    const token = this.#byTask.get(taskId);
    if (this.#byTask.delete(taskId)) this.#spend(token);
  }

  #forget(call: Call): boolean {
    return (
      this.#calls.get(call.progress.target.token) === call && this.#calls.delete(call.progress.target.token)
    );
  }

  #spend(token: unknown): void {
    limitSize(this.#spent.add(token), MAX_REMEMBERED);
  }
}
