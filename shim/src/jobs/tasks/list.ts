/** Answers `tasks/list`. A listed id gives access to its job, so nobody is shown one that could be a stranger's. */
import { field, textField } from '../../../../protocol/fields.js';
import { RPC } from '../../../../protocol/rpc-codes.js';
import { limitSize } from '../../collections.js';
import type { Message } from '../../core/messages.js';
import { writeTask } from '../../core/task-protocol.js';
import { type HandlerContext, isStateless, type RequestHandler } from '../../sdk/shapes.js';
import type { JobActions } from '../actions.js';
import { type JobSummary, summariesOf, summaryOf } from '../job-index.js';
import { stateOf } from '../record.js';
import { type FoundJob, rpcError, type ServedJobs, taskNow } from './served-jobs.js';

const PAGE_SIZE = 50;
const MAX_REMEMBERED = 1_000;
const CURSOR = /^jobs:(\d{16}job_[\da-f]{48})$/;

type Listed = JobSummary & { actions: JobActions };

/** Sorts as the jobs' ages do, and does not move as jobs come and go. */
const placeOf = ({ createdAt, id }: Listed): string => `${Math.round(createdAt)}`.padStart(16, '0') + id;

export class TaskList {
  /** The tasks whose ids this connection has been given or has presented. */
  readonly #known = new Map<string, Listed>();

  constructor(private readonly served: ServedJobs) {}

  remember({ actions, record }: FoundJob): void {
    limitSize(this.#known.set(record.id, { ...summaryOf(record), actions }), MAX_REMEMBERED);
  }

  /** Without a session or a tenant of its own, a caller's list would always be empty. */
  async isUseful(context: HandlerContext): Promise<boolean> {
    if (!isStateless(context)) return true;
    const callers = await Promise.allSettled(this.served.kinds.map((actions) => actions.callerOf(context)));
    return callers.some((caller) => caller.status === 'fulfilled' && !caller.value.isShared);
  }

  /** Lists the jobs, newest first, and then the server's own tasks under the server's own cursors. */
  async page(request: Message, context: HandlerContext, own: RequestHandler | undefined): Promise<unknown> {
    const cursor = field(request.params, 'cursor') ?? undefined;
    const [, after] = CURSOR.exec(textField(request.params, 'cursor') ?? '') ?? [];
    if (cursor !== undefined && !after) {
      if (own) return own(request, context);
      throw rpcError(RPC.invalidParams, 'Invalid cursor');
    }

    const kinds = await Promise.all(this.served.kinds.map((actions) => this.#visible(actions, context)));
    const rest = kinds
      .flat()
      .map((job) => ({ ...job, place: placeOf(job) }))
      .filter(({ place }) => !after || place < after)
      .toSorted((a, b) => (a.place < b.place ? 1 : -1));
    const tasks = [];
    for (const { actions, id, tenant } of rest.slice(0, PAGE_SIZE)) {
      const record = await actions.find(id, tenant);
      if (record && stateOf(record, actions.jobs.now()) !== 'expired')
        tasks.push(writeTask('legacy', taskNow('legacy', { actions, record })));
    }
    if (rest.length > PAGE_SIZE) return { tasks, nextCursor: `jobs:${rest[PAGE_SIZE - 1]?.place}` };

    const theirs = await firstPageOf(own, request, context);
    return { ...theirs, tasks: [...tasks, ...(theirs?.tasks ?? [])] };
  }

  async #visible(actions: JobActions, context: HandlerContext): Promise<Listed[]> {
    // A caller that this kind cannot name has no jobs of it, but may have others.
    const caller = await actions.callerOf(context).catch(() => undefined);
    if (!caller) return [];
    const jobs = caller.isShared
      ? [...this.#known.values()].filter((job) => job.actions === actions)
      : await summariesOf(actions.jobs);
    const now = actions.jobs.now();
    return jobs
      .filter(({ tenant, expiresAt }) => tenant === caller.tenant && now < expiresAt)
      .map((job) => ({ ...job, actions }));
  }
}

async function firstPageOf(
  own: RequestHandler | undefined,
  request: Message,
  context: HandlerContext,
): Promise<{ tasks?: unknown[] } | undefined> {
  try {
    return (await own?.({ ...request, params: { ...request.params, cursor: undefined } }, context)) as object;
  } catch (error) {
    // A fallback handler is asked too, and may know nothing of tasks.
    if (field(error, 'code') === RPC.methodNotFound) return undefined;
    throw error;
  }
}
