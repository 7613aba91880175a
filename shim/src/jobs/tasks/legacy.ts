/** Serves jobs as the tasks of protocol 2025-11-25, where a client asks for one with `params.task`. */
import { TOOL_CALL } from '../../../../protocol/conventions.js';
import { field, textField } from '../../../../protocol/fields.js';
import { RPC } from '../../../../protocol/rpc-codes.js';
import { TASK_METHOD, withRelatedTask, writeCreatedTask, writeTask } from '../../core/task-protocol.js';
import { type HandlerContext, progressTargetOf, type Protocol, signalOf } from '../../sdk/shapes.js';
import { stateOf } from '../record.js';
import { awaitTask, reportInBackground, taskChannel } from './follow.js';
import { TaskList } from './list.js';
import {
  expiredTask,
  rpcError,
  type ServedJobs,
  type TaskHandlers,
  taskNow,
  WITHOUT_RESULT,
} from './served-jobs.js';
import { statusOf, taskResult } from './states.js';

const FIRST_VERSION = '2025-11-25';
/** What a host may tell its model while the task runs. */
const IMMEDIATE_RESPONSE = 'io.modelcontextprotocol/model-immediate-response';

const ownCapability = (protocol: Protocol, ...path: string[]): unknown =>
  field(protocol.getCapabilities?.(), 'tasks', ...path);

/**
 * Only a client that declared tasks is offered them, since SDK 1's client makes a task of any tool that allows it.
 * A stateless server has forgotten the handshake, so it goes by the version. Its other clients were told of no
 * capability, and so must ignore the offer.
 */
function isOffered(protocol: Protocol, context: HandlerContext): boolean {
  const capabilities = protocol.getClientCapabilities?.();
  if (capabilities) return !!field(capabilities, 'tasks');
  return (textField(context, 'requestInfo', 'headers', 'mcp-protocol-version') ?? '') >= FIRST_VERSION;
}

/** A task's client accepts only a task or an error, so the reply of a start that made no job becomes an error. */
function refusalOf(reply: unknown, isCallersFault: boolean): Error {
  const text = textField(reply, 'content', '0', 'text') ?? 'The job was not started';
  const [, code, message = text] = /^MCP error (-\d+): (.*)$/s.exec(text) ?? [];
  return rpcError(code ? Number(code) : isCallersFault ? RPC.invalidParams : RPC.internalError, message);
}

export function legacyHandlers(served: ServedJobs, protocol: Protocol): TaskHandlers {
  const list = new TaskList(served);
  const withJob: ServedJobs['withJob'] = (request, context, own, work) =>
    served.withJob(request, context, own, (found) => {
      list.remember(found);
      return work(found);
    });

  return {
    around: {
      async initialize(request, context, next) {
        const result = (await next(request, context)) as { capabilities?: object };
        if (!field(request.params, 'capabilities', 'tasks')) return result;
        const own = (...path: string[]): object => ownCapability(protocol, ...path) as object;
        const tasks = {
          ...((await list.isUseful(context)) && { list: {} }),
          cancel: {},
          ...own(),
          requests: { ...own('requests'), tools: { call: {}, ...own('requests', 'tools') } },
        };
        return { ...result, capabilities: { ...result.capabilities, tasks } };
      },

      async 'tools/list'(request, context, next) {
        const result = (await next(request, context)) as { tools: { name: string; execution?: object }[] };
        if (!isOffered(protocol, context)) return result;
        // The registered tool stays plain, since the SDK would hold a plain call of an `optional` one until its end.
        const tools = result.tools.map((tool) =>
          served.startedBy(tool.name)
            ? { ...tool, execution: { ...tool.execution, taskSupport: 'optional' } }
            : tool,
        );
        return { ...result, tools };
      },

      async [TOOL_CALL](request, context, next) {
        if (!field(request.params, 'task')) return next(request, context);
        const actions = served.startedBy(textField(request.params, 'name'));
        if (!actions) {
          if (ownCapability(protocol, 'requests', 'tools', 'call')) return next(request, context);
          throw rpcError(RPC.methodNotFound, 'This tool cannot be called as a task');
        }
        const plain = { ...request, params: { ...request.params, task: undefined } };
        const { reply, record, isCallersFault } = await served.start(actions, context, () =>
          next(plain, context),
        );
        if (!record) throw refusalOf(reply, isCallersFault);
        list.remember({ actions, record });
        reportInBackground({ actions, record }, protocol, context);
        const task = taskNow('legacy', { actions, record });
        const meanwhile = task.status === 'working' && {
          [IMMEDIATE_RESPONSE]: textField(reply, 'content', '0', 'text'),
        };
        const _meta = { ...(field(reply, '_meta') as object), ...meanwhile };
        return withRelatedTask({ ...writeCreatedTask('legacy', task), _meta }, record.id);
      },
    },

    answer: {
      [TASK_METHOD.get]: (request, context, own) =>
        withJob(request, context, own, async ({ actions, record: found }) => {
          const record = await actions.refresh(found, context);
          actions.note('get', record, context, WITHOUT_RESULT);
          return writeTask('legacy', taskNow('legacy', { actions, record }));
        }),

      [TASK_METHOD.result]: (request, context, own) =>
        withJob(request, context, own, async (found) => {
          const { actions } = found;
          // The job is noted now too, since a wait that its caller leaves has no reply.
          actions.note('wait', found.record, context);
          const channel = taskChannel(found.record.id, progressTargetOf(context));
          const record = await awaitTask(found, channel, signalOf(context));
          await channel.drain();
          actions.note('wait', record, context);
          const now = actions.jobs.now();
          if (stateOf(record, now) === 'expired') throw expiredTask();
          return withRelatedTask(taskResult(actions.job, record, now), record.id);
        }),

      [TASK_METHOD.cancel]: (request, context, own) =>
        withJob(request, context, own, async ({ actions, record: found }) => {
          const wasWorking = statusOf('legacy', found) === 'working';
          const record = wasWorking ? await actions.cancel(found, context) : found;
          const task = taskNow('legacy', { actions, record });
          if (!wasWorking || task.status !== 'cancelled')
            throw rpcError(
              RPC.invalidParams,
              `The task cannot be cancelled, since it is already ${task.status}`,
            );
          actions.note('cancel', record, context);
          return writeTask('legacy', task);
        }),

      [TASK_METHOD.list]: (request, context, own) => list.page(request, context, own),
    },
  };
}
