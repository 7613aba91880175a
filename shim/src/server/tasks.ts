/** What the server's shim can do about native tasks that a proxy cannot, because it is in the server's process. */
import { field } from '../../../protocol/fields.js';
import type { Call } from '../core/call.js';
import { endingOfReply } from '../core/ending.js';
import type { TaskAccess } from '../core/tasks/requests.js';
import { messageOf } from '../core/upstream.js';
import { handlerOf } from '../sdk/internals.js';
import { type HandlerContext, type Protocol, withSignal } from '../sdk/shapes.js';

/** Asks the server's own handlers, with the session and credentials of the call that started the task. */
export function localAccess(
  protocol: Protocol,
  startContext: HandlerContext,
  taskId: string,
  isLocal: boolean,
): TaskAccess {
  const context = withSignal(startContext, new AbortController().signal);
  // The handler of `tasks/result` would also send the task's queued messages, so SDK 1.x's store is read instead.
  const store = field(context, 'taskStore') as { getTaskResult(id: string): Promise<unknown> } | undefined;
  return {
    isLocal,
    ask: async (method) => {
      const request = { jsonrpc: '2.0', id: 'tailwatch-task', method, params: { taskId } };
      return { result: await handlerOf(protocol, method)?.(request, context) };
    },
    readResult: store && (() => store.getTaskResult(taskId)),
  };
}

/**
 * SDK 1.x calls whatever goes wrong in a call for a task an invalid result: an unknown tool, bad arguments and an
 * exception alike. What became of the tool's handler tells them apart.
 */
export function settleFailedStart(call: Call, error: unknown): void {
  const { handler, request } = call;
  if (!messageOf(error).includes('Invalid task creation result')) return;
  if (handler.thrown) call.settle(endingOfReply({ result: { isError: true } }, handler));
  else if (request.registered === false || (handler.watched && !handler.entered))
    call.settle({ outcome: 'caller_error' });
}
