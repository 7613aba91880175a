import type { JobEvent } from '../../../protocol/conventions.js';
import { RPC } from '../../../protocol/rpc-codes.js';
import type { ToolErrorResult } from '../core/replies.js';
import { type HandlerContext, signalOf } from '../sdk/shapes.js';
import { channelOf } from '../server/reporter.js';
import { safely } from '../warn.js';
import type { JobActions } from './actions.js';
import { parseHandle } from './handle.js';
import type { JobRecord } from './record.js';
import { type JobReply, jobReply, refusedStart, unknownJob, withUpstream } from './replies.js';
import type { Started } from './scheduler.js';
import { KEY } from './schemas.js';

type Reply = JobReply | ToolErrorResult;
type Args = Record<string, unknown>;

/** The handlers of one job's four tools and its resource. */
export class JobTools {
  constructor(
    private readonly actions: JobActions,
    private readonly onStart: (started: Started, context: HandlerContext) => void,
  ) {}

  async start({ [KEY]: given, ...args }: Args, context: HandlerContext): Promise<Reply> {
    const key = (given as string | undefined)?.trim() || undefined;
    const started = await this.actions.start(args, key, context);
    this.onStart(started, context);
    if ('refused' in started) return refusedStart(this.actions.job, started.refused);
    const reply = this.#reply('start', started.record, context);
    return started.ran ? withUpstream(reply, started.record) : reply;
  }

  get({ id }: Args, context: HandlerContext): Promise<Reply> {
    return this.#withJob(id, context, async (found) =>
      this.#reply('get', await this.actions.refresh(found, context), context),
    );
  }

  wait(args: Args, context: HandlerContext): Promise<Reply> {
    const { actions } = this;
    const began = performance.now();
    return this.#withJob(args.id, context, async (found) => {
      // The job is noted now too, since a wait that its caller leaves has no reply.
      actions.note('wait', found, context);
      const asked = (name: string): number | undefined =>
        args[name] === undefined ? undefined : Number(args[name]) * 1_000;
      const holdMs = Math.min(actions.longestHold(context), asked('timeout_seconds') ?? Infinity);
      const intervalMs = Math.max(
        actions.leastIntervalMs,
        asked('poll_interval_seconds') ?? actions.job.pollIntervalMs,
      );
      const signal = signalOf(context);
      const channel = channelOf(context);
      const hold = { holdMs: holdMs - (performance.now() - began), intervalMs, signal, channel };
      // The caller's deadline is noted as it leaves, since its next wait can arrive before this one has returned.
      const learn = (): void => actions.callerLeft(context, performance.now() - began);
      signal.addEventListener('abort', learn);
      const record = await actions.wait(found, hold);
      signal.removeEventListener('abort', learn);
      await channel.drain();
      return this.#reply('wait', record, context);
    });
  }

  cancel({ id }: Args, context: HandlerContext): Promise<Reply> {
    return this.#withJob(id, context, async (found) => {
      const record = await this.actions.cancel(found, context);
      // The cancel itself did not fail, whatever became of the job.
      return { ...this.#reply('cancel', record, context), isError: undefined };
    });
  }

  async read(uri: URL, context: HandlerContext): Promise<object> {
    const { job, jobs } = this.actions;
    const record = await this.#find(uri.href, context);
    const reply = record ? jobReply(job, record, jobs.now()) : unknownJob(job);
    if (!record || !('structuredContent' in reply) || reply.structuredContent.state !== 'ready') {
      throw Object.assign(new Error(reply.content[0]?.text), {
        code: RPC.invalidParams,
        data: { uri: uri.href },
      });
    }
    safely(() => jobs.telemetry.emit('read', record));
    const text = JSON.stringify(reply.structuredContent.result);
    return { contents: [{ uri: uri.href, mimeType: 'application/json', text }] };
  }

  #reply(event: JobEvent, record: JobRecord, context: HandlerContext): JobReply {
    const { job, jobs } = this.actions;
    this.actions.note(event, record, context);
    return jobReply(job, record, jobs.now());
  }

  async #find(id: unknown, context: HandlerContext): Promise<JobRecord | undefined> {
    const { tenant } = await this.actions.callerOf(context);
    const handle = parseHandle(String(id));
    return handle === undefined ? undefined : this.actions.find(handle, tenant);
  }

  async #withJob(
    id: unknown,
    context: HandlerContext,
    work: (record: JobRecord) => Promise<Reply>,
  ): Promise<Reply> {
    const record = await this.#find(id, context);
    return record ? work(record) : unknownJob(this.actions.job);
  }
}
