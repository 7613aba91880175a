import { ATTR } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import { limitSize } from '../collections.js';
import type { Call } from '../core/call.js';
import { CANCEL_METHOD, type Message } from '../core/messages.js';
import type { Monitor } from '../core/monitor.js';
import { TASK_METHOD, taskIdOf } from '../core/task-protocol.js';
import { RemoteTaskAccess } from '../core/tasks/remote-access.js';
import type { TaskRequest } from '../core/tasks/requests.js';
import { type TaskStep, TaskWatch } from '../core/tasks/watch.js';
import type { Transport } from '../sdk/shapes.js';
import { safely } from '../warn.js';

const MAX_OPEN = 10_000;

const report = (step: TaskStep | undefined): void => step?.task.report(step.event, step.more);

/** Follows a client's tasks on its transport. A client has no spans for `tasks/*` requests, so each is a job's span. */
export class ClientTasks extends TaskWatch {
  #access?: RemoteTaskAccess;

  constructor(private readonly monitor: () => Monitor) {
    super({ observer: 'client', monitor, lists: false, hasOneCaller: true });
  }

  /** The transport must be connected, so that the SDK has set its callbacks. */
  hook(transport: Transport): void {
    const open = new Map<unknown, TaskRequest>();
    const take = (id: unknown): TaskRequest | undefined => {
      const request = open.get(id);
      open.delete(id);
      return request;
    };
    const send = transport.send.bind(transport);
    const { onmessage, onclose } = transport;
    let isClosed = false;
    // A closed transport would report the failure to the application.
    const ask = (request: Message): Promise<void> =>
      isClosed ? Promise.reject(new Error('The connection is closed')) : send(request);
    const access = (this.#access = new RemoteTaskAccess('client', ask));

    const sent = ({ id, method, params, result }: Message): void => {
      if (method === undefined) return this.callerAnswered({ id, result });
      const left = method === CANCEL_METHOD && take(field(params, 'requestId'));
      if (left) this.left(left);
      const taskId = method === TASK_METHOD.list ? '' : taskIdOf(method, params);
      if (taskId === undefined) return;
      const request = { method, taskId, params, startedAt: this.monitor().now() };
      limitSize(open.set(id, request), MAX_OPEN);
      this.began(request);
    };
    /** Returns the message that the SDK is to get. */
    const received = (message: Message): Message => {
      const request = message.method === undefined ? take(message.id) : undefined;
      if (message.method !== undefined) this.fromServer(message);
      if (!request) return message;
      if (request.method === TASK_METHOD.list) this.listed(message.result, request.startedAt);
      else report(this.answered(request, message));
      return this.explained(request, message);
    };

    transport.onclose = () => {
      isClosed = true;
      safely(() => this.callerLeft());
      onclose?.call(transport);
    };
    transport.send = (message, options) => {
      safely(() => sent(message));
      return send(message, options);
    };
    transport.onmessage = (message, extra) => {
      if (!access.takeReply(message))
        onmessage?.call(transport, safely(() => received(message)) ?? message, extra);
    };
  }

  /** Follows the task that a tool call's result has created, if it has. */
  follow(call: Call, result: unknown): void {
    const { task: offer, request } = call;
    const access = this.#access;
    if (!offer || !('form' in offer)) return;
    offer.accessTo = access && ((taskId) => access.to(taskId, offer.params));
    const step = this.started(call, offer, result);
    report(step && { ...step, more: { [ATTR.clientName]: request.client.name } });
  }
}
