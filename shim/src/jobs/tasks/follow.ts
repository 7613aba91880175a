/** Follows a 2025-11-25 task to its end, and passes its progress on. */
import { type Progress, ProgressChannel, type ProgressTarget } from '../../core/progress-channel.js';
import { withRelatedTask } from '../../core/task-protocol.js';
import { type HandlerContext, isStateless, progressTargetOf, type Protocol } from '../../sdk/shapes.js';
import type { JobRecord } from '../record.js';
import { pauseBetweenChecks, sleep } from '../timing.js';
import type { WaitOptions } from '../wait.js';
import { type FoundJob, unknownTask } from './served-jobs.js';
import { statusOf } from './states.js';

export function taskChannel(taskId: string, { token, notify }: ProgressTarget): ProgressChannel {
  return new ProgressChannel({
    token,
    notify: async ({ method, params }) => notify?.({ method, params: withRelatedTask(params, taskId) }),
  });
}

/** Resolves once the task is over or the signal fires, however long that takes. */
export async function awaitTask(
  { actions, record: first }: FoundJob,
  channel: WaitOptions['channel'],
  signal: AbortSignal,
  intervalOf = (): number => actions.job.pollIntervalMs,
): Promise<JobRecord> {
  const isEnough = (record: JobRecord): boolean => statusOf('legacy', record) !== 'working';
  let record = first;
  while (!isEnough(record) && !signal.aborted) {
    const hold = { holdMs: actions.job.holdMs, intervalMs: intervalOf(), signal, channel, isEnough };
    const last = await actions.wait(record, hold);
    if (isEnough(last)) return last;
    // A wait outlasts a store that is down, but not a job that has been removed from it.
    const found = await actions.find(last.id, last.tenant).catch(() => last);
    if (!found) throw unknownTask();
    record = found;
  }
  return record;
}

/** The token of the call that made a task lasts as long as the task, and so outlives that call's own stream. */
export function reportInBackground(found: FoundJob, protocol: Protocol, context: HandlerContext): void {
  const { token } = progressTargetOf(context);
  if (token === undefined || isStateless(context)) return;
  const { actions, record } = found;
  const { transport } = protocol;
  const channel = taskChannel(record.id, { token, notify: protocol.notification?.bind(protocol) });
  const closed = new AbortController();
  let last: Progress | undefined;
  const report = async (update: Progress): Promise<void> => {
    if (protocol.transport !== transport) return closed.abort();
    // No request is waiting on these, so repeats would keep nothing alive.
    if (last?.progress === update.progress && last.message === update.message) return;
    last = update;
    await channel.report(update);
  };
  const intervalOf = (): number =>
    pauseBetweenChecks(actions.job.pollIntervalMs, actions.jobs.now() - record.createdAt);
  // The pause lets the reply go first.
  sleep(0)
    .then(() => awaitTask(found, { report }, closed.signal, intervalOf))
    .catch(() => {});
}
