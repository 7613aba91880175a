import { ATTR } from '../../../../protocol/conventions.js';
import { field } from '../../../../protocol/fields.js';
import { RPC } from '../../../../protocol/rpc-codes.js';
import { endingOfReply } from '../../core/ending.js';
import type { Message } from '../../core/messages.js';
import { type TaskForm, type TaskToWrite, taskIdOf } from '../../core/task-protocol.js';
import { processWide } from '../../process-wide.js';
import { type HandlerContext, type RequestHandler, signalOf } from '../../sdk/shapes.js';
import { callOf } from '../../server/handlers.js';
import type { JobActions } from '../actions.js';
import { parseHandle } from '../handle.js';
import { type JobRecord, stateOf } from '../record.js';
import type { Started } from '../scheduler.js';
import { taskOf } from './states.js';

/** Both SDK lines send a thrown error's `code`, `message` and `data` as they are. */
export const rpcError = (code: number, message: string, data?: object): Error =>
  Object.assign(new Error(message), { code, data });

export const unknownTask = (): Error => rpcError(RPC.invalidParams, 'Task not found');
export const expiredTask = (): Error =>
  rpcError(RPC.invalidParams, 'The task has expired, and its result was cleaned away');

/** Marks a reply that tells how a job stands, but would not hold its result. The job is then still unfetched. */
export const WITHOUT_RESULT = { [ATTR.jobFetched]: false };

export interface FoundJob {
  actions: JobActions;
  record: JobRecord;
}

export const taskNow = (form: TaskForm, { actions, record }: FoundJob): TaskToWrite =>
  taskOf(form, actions.job, record, actions.jobs.now());

/** The requests that one form of the protocol's tasks takes part in, by method. */
export interface TaskHandlers {
  /** These add to a handler of the SDK's. */
  around: Record<string, (request: Message, context: HandlerContext, next: RequestHandler) => unknown>;
  /** These answer a request, and leave to `own` what concerns the server's own tasks. */
  answer: Record<string, (request: Message, context: HandlerContext, own?: RequestHandler) => unknown>;
}

// The SDK copies a tool's reply and its context, but not its signal.
const STARTED = processWide('started key', () => Symbol('tailwatch-mcp job'));

export function noteStart(started: Started, context: HandlerContext): void {
  Reflect.set(signalOf(context), STARTED, started);
}

/** The kinds of job that one server serves as tasks. */
export class ServedJobs {
  readonly kinds: JobActions[] = [];

  startedBy(tool: string | undefined): JobActions | undefined {
    return this.kinds.find(({ job }) => job.tools.start === tool);
  }

  /**
   * Makes a plain call of the start tool, so that the SDK checks its arguments as for any client. The record is
   * missing if there is no job that a task could stand for.
   */
  async start(
    actions: JobActions,
    context: HandlerContext,
    callPlainly: () => unknown,
  ): Promise<{ reply: unknown; record?: JobRecord; isCallersFault: boolean }> {
    const reply = await callPlainly();
    const call = callOf(context);
    // A task hides a failed start, which must still count for the breaker.
    if (field(reply, 'isError') === true)
      call?.settle(endingOfReply({ result: reply }, call.handler, call.request));
    const started = Reflect.get(signalOf(context), STARTED) as Started | undefined;
    if (!started) return { reply, isCallersFault: false };
    if ('refused' in started) return { reply, isCallersFault: started.refused === 'conflict' };
    const { record } = started;
    actions.note('start', record, context, WITHOUT_RESULT);
    const isExpired = stateOf(record, actions.jobs.now()) === 'expired';
    return isExpired ? { reply, isCallersFault: true } : { reply, record, isCallersFault: false };
  }

  /** Gives `work` the caller's job that a request names. Any other id is left to the server's own tasks. */
  async withJob(
    request: Message,
    context: HandlerContext,
    own: RequestHandler | undefined,
    work: (found: FoundJob) => unknown,
  ): Promise<unknown> {
    const found = await this.#find(taskIdOf(request.method, request.params) ?? '', context);
    if (!found && own) return own(request, context);
    if (!found) throw unknownTask();
    if (stateOf(found.record, found.actions.jobs.now()) === 'expired') throw expiredTask();
    return work(found);
  }

  /** An id does not name its kind, so each is asked. One whose store or `tenant` fails does not hide the others. */
  async #find(id: string, context: HandlerContext): Promise<FoundJob | undefined> {
    if (parseHandle(id) !== id) return undefined;
    const missing = new Error('This kind has no such job');
    const search = async (actions: JobActions): Promise<FoundJob> => {
      const record = await actions.find(id, (await actions.callerOf(context)).tenant);
      if (!record) throw missing;
      return { actions, record };
    };
    return Promise.any(this.kinds.map(search)).catch(({ errors }: AggregateError) => {
      const failure: unknown = errors.find((error) => error !== missing);
      if (failure) throw failure;
      return undefined;
    });
  }
}
