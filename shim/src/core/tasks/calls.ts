import { ATTR, META } from '../../../../protocol/conventions.js';
import type { Call } from '../call.js';
import { addMeta, type Message } from '../messages.js';
import { readCreatedTask, TASK_METHOD, taskFormOf, taskIdOf } from '../task-protocol.js';
import { withStandIn } from './stand-in.js';
import { type TaskStep, TaskWatch } from './watch.js';

function note(call: Call, step: TaskStep | undefined): void {
  if (step) call.span.jobAttributes = { ...step.task.attributes(step.event), ...step.more };
}

/** Ties tasks to the calls of a server or a proxy, whose spans then report what each request did to its task. */
export class TaskCalls extends TaskWatch {
  received(call: Call, { method = '', params }: Message): void {
    const taskId = taskIdOf(method, params);
    if (taskId === undefined) {
      const form = taskFormOf(params);
      if (form) call.task = { form, params };
      return;
    }
    Object.assign(call.request, { taskId, wait: method === TASK_METHOD.result });
    this.began((call.task = { method, taskId, params, startedAt: call.startedAt }));
  }

  cutOff(call: Call): void {
    if (call.task && 'taskId' in call.task) note(call, this.left(call.task));
  }

  /** A call whose span names a job already belongs to `registerJob` or to a declared job. */
  replied(call: Call, reply: Message): void {
    const { task, request, span } = call;
    if (request.method === TASK_METHOD.list) return this.listed(reply.result, call.startedAt);
    if (!task || span.jobAttributes) return;
    if ('taskId' in task) note(call, this.answered(task, reply));
    else note(call, this.started(call, task, reply.result));
  }

  /** The reply that the caller is to get. */
  replyFor({ task, request, span }: Call, reply: Message): Message {
    if (!task) return reply;
    const job = span.jobAttributes;
    const isAboutTask = 'taskId' in task;
    const isTask = isAboutTask || readCreatedTask(reply.result);
    // A wrapper or a guard in front of this server could not work out the id of one of its own jobs.
    if (isTask && reply.result && job && !job[ATTR.jobObserver]) {
      const mark = { [META.job]: { id: job[ATTR.jobId], name: job[ATTR.jobName] } };
      return { ...reply, result: addMeta(reply.result, mark) };
    }
    if (isAboutTask) return this.explained(task, reply);
    const result = task.form === 'legacy' ? withStandIn(reply.result, request.side) : reply.result;
    return result === reply.result ? reply : { ...reply, result };
  }
}
