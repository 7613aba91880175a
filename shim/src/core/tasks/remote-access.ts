import { field } from '../../../../protocol/fields.js';
import { limitSize } from '../../collections.js';
import { type Message, modernVersionOf, ownRequest } from '../messages.js';
import type { TaskAccess } from './requests.js';

const ID_PREFIX = 'tailwatch-task-';
const MAX_UNANSWERED = 2_000;

/** Asks a server in another process about its tasks, on a caller's connection. The caller never sees the replies. */
export class RemoteTaskAccess {
  readonly #unanswered = new Map<unknown, (reply: Message) => void>();
  /** A wrapper passes on the requests of a guard in front of it, whose ids must differ from its own. */
  readonly #prefix: string;
  #count = 0;

  constructor(
    side: string,
    private readonly toServer: (request: Message) => unknown,
  ) {
    this.#prefix = `${ID_PREFIX}${side}-`;
  }

  /** `startParams` are those of the call that started the task. */
  to(taskId: string, startParams: unknown): TaskAccess {
    const params = { _meta: field(startParams, '_meta') };
    const ask: TaskAccess['ask'] = (method) =>
      new Promise((resolve, reject) => {
        const id = `${this.#prefix}${++this.#count}`;
        limitSize(this.#unanswered.set(id, resolve), MAX_UNANSWERED);
        const request = modernVersionOf({ params })
          ? ownRequest(id, method, params, { taskId })
          : { jsonrpc: '2.0', id, method, params: { taskId } };
        Promise.resolve(this.toServer(request)).catch(reject);
      });
    return { ask };
  }

  /** Returns whether the message is a reply to one of these requests. */
  takeReply(message: Message): boolean {
    const { id, method } = message;
    if (method !== undefined || typeof id !== 'string' || !id.startsWith(this.#prefix)) return false;
    this.#unanswered.get(id)?.(message);
    this.#unanswered.delete(id);
    return true;
  }
}
