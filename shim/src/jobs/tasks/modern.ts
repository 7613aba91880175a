/** Serves jobs by the tasks extension of protocol 2026-07-28, where each request says whether it takes a task. */
import { TOOL_CALL } from '../../../../protocol/conventions.js';
import { field, textField } from '../../../../protocol/fields.js';
import { RPC } from '../../../../protocol/rpc-codes.js';
import {
  CLIENT_CAPABILITIES,
  TASK_METHOD,
  TASKS_EXTENSION,
  writeCreatedTask,
  writeTask,
} from '../../core/task-protocol.js';
import type { HandlerContext, Protocol } from '../../sdk/shapes.js';
import {
  type FoundJob,
  rpcError,
  type ServedJobs,
  type TaskHandlers,
  taskNow,
  WITHOUT_RESULT,
} from './served-jobs.js';
import { taskResult } from './states.js';

const FIRST_VERSION = '2026-07-28';
const EXTENSIONS = { [TASKS_EXTENSION]: {} };

export function modernHandlers(served: ServedJobs, protocol: Protocol): TaskHandlers {
  const isModern = (): boolean => (protocol.getNegotiatedProtocolVersion?.() ?? '') >= FIRST_VERSION;
  const takesTasks = (context: HandlerContext): boolean =>
    isModern() && !!field(context, 'mcpReq', 'envelope', CLIENT_CAPABILITIES, 'extensions', TASKS_EXTENSION);

  const withJob =
    (work: (found: FoundJob, context: HandlerContext) => unknown): TaskHandlers['answer'][string] =>
    (request, context, own) => {
      if (takesTasks(context)) return served.withJob(request, context, own, (found) => work(found, context));
      if (own) return own(request, context);
      if (!isModern()) throw rpcError(RPC.methodNotFound, 'Method not found');
      throw rpcError(RPC.missingCapability, `The request must declare the extension ${TASKS_EXTENSION}`, {
        requiredCapabilities: { extensions: EXTENSIONS },
      });
    };

  return {
    around: {
      async 'server/discover'(request, context, next) {
        const result = (await next(request, context)) as { capabilities?: { extensions?: object } };
        const extensions = { ...EXTENSIONS, ...result.capabilities?.extensions };
        return { ...result, capabilities: { ...result.capabilities, extensions } };
      },

      async [TOOL_CALL](request, context, next) {
        const actions = takesTasks(context) && served.startedBy(textField(request.params, 'name'));
        if (!actions) return next(request, context);
        const { reply, record } = await served.start(actions, context, () => next(request, context));
        if (!record) return reply;
        const created = writeCreatedTask('modern', taskNow('modern', { actions, record }));
        return { ...created, _meta: field(reply, '_meta') };
      },
    },

    answer: {
      [TASK_METHOD.get]: withJob(async ({ actions, record: found }, context) => {
        const record = await actions.refresh(found, context);
        actions.note('get', record, context);
        const task = taskNow('modern', { actions, record });
        const result =
          task.status === 'completed' ? taskResult(actions.job, record, actions.jobs.now()) : undefined;
        return writeTask('modern', { ...task, result });
      }),

      // A job never asks for input, and answers that nothing asked for are to be ignored.
      [TASK_METHOD.update]: withJob(({ actions, record }, context) => {
        actions.note('update', record, context, WITHOUT_RESULT);
        return {};
      }),

      [TASK_METHOD.cancel]: withJob(async ({ actions, record }, context) => {
        actions.note('cancel', await actions.cancel(record, context), context);
        return {};
      }),
    },
  };
}
