import { SAFE_SHARE } from '../../../protocol/client-deadlines.js';
import type { JobEvent } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import { endingOfCancel } from '../core/ending.js';
import { CLIENT_INFO } from '../core/messages.js';
import type { ToolErrorResult } from '../core/replies.js';
import { processWide } from '../process-wide.js';
import { type HandlerContext, type Protocol, signalOf } from '../sdk/shapes.js';
import { callOf } from '../server/handlers.js';
import { channelOf } from '../server/reporter.js';
import { safely } from '../warn.js';
import { type Caller, callerOf } from './caller.js';
import { ClientDeadlines } from './client-deadlines.js';
import type { Job, JobSettings } from './definition.js';
import { parseHandle } from './handle.js';
import type { JobRecord } from './record.js';
import { type JobReply, jobReply, refusedStart, unknownJob, withUpstream } from './replies.js';
import type { JobRepository } from './repository.js';
import { type JobScheduler, schedulerFor } from './scheduler.js';
import { KEY } from './schemas.js';
import { waitBriefly, waitFor } from './wait.js';
import { warnOfStore } from './worker.js';

// Long enough for a provider to take or refuse the work, or for a cancel to take effect.
const BRIEF_WAIT_MS = 1_000;
const MIN_INTERVAL_MS = 1_000;

type Reply = JobReply | ToolErrorResult;
type Args = Record<string, unknown>;

const deadlines = processWide('client deadlines', () => new ClientDeadlines());

/** The handlers of one job's four tools and its resource. */
export class JobTools {
  readonly #scheduler: JobScheduler;
  private readonly job: Job;

  constructor(
    private readonly jobs: JobRepository,
    private readonly protocol: Protocol,
    private readonly tenant: JobSettings['tenant'],
    /** Whether the process may be frozen once it has replied. */
    private readonly isServerless: () => boolean,
  ) {
    this.#scheduler = schedulerFor(jobs);
    this.job = jobs.job;
  }

  start({ [KEY]: given, ...args }: Args, context: HandlerContext): Promise<Reply> {
    const frozenSoon = this.isServerless();
    return this.#asCaller(context, async (caller) => {
      const key = (given as string | undefined)?.trim() || undefined;
      const traceparent = callOf(context)?.span.traceparent;
      const started = await this.#scheduler.start(this.jobs, { args, key, caller, traceparent });
      if ('refused' in started) return refusedStart(this.job, started.refused);

      const worker = started.isNew ? this.#scheduler.workerOf(started.record.id) : undefined;
      if (!worker || this.#scheduler.isQueued(worker)) return this.#reply('start', started.record, context);
      const ms = frozenSoon ? this.#longestHold(context) : this.#briefWaitMs(context);
      const record = await waitBriefly(worker, ms, ({ local, startedAt, provider }) =>
        local ? !!startedAt : !!provider,
      );
      return withUpstream(this.#reply('start', record, context), record);
    });
  }

  get({ id }: Args, context: HandlerContext): Promise<Reply> {
    return this.#withJob(id, context, async (found) => {
      const worker = this.#scheduler.workerOf(found.id);
      if (worker?.checkIfStale(this.#leastInterval))
        await waitBriefly(worker, this.#briefWaitMs(context), () => !worker.checkIfStale(Infinity));
      return this.#reply('get', worker?.record ?? found, context);
    });
  }

  wait(args: Args, context: HandlerContext): Promise<Reply> {
    const began = performance.now();
    return this.#withJob(args.id, context, async (found) => {
      // The job is noted now too, since a wait that its caller leaves has no reply.
      this.#noteOnSpan('wait', found, context);
      const asked = (name: string): number | undefined =>
        args[name] === undefined ? undefined : Number(args[name]) * 1_000;
      const holdMs = Math.min(this.#longestHold(context), asked('timeout_seconds') ?? Infinity);
      const intervalMs = Math.max(
        this.#leastInterval,
        asked('poll_interval_seconds') ?? this.job.pollIntervalMs,
      );
      const signal = signalOf(context);
      const channel = channelOf(context);
      const hold = { holdMs: holdMs - (performance.now() - began), intervalMs, signal, channel };
      // The caller's deadline is noted as it leaves, since its next wait can arrive before this one has returned.
      const learn = (): void => this.#callerLeft(context, performance.now() - began);
      signal.addEventListener('abort', learn);
      const record = await waitFor(this.#scheduler, this.jobs, found, hold);
      signal.removeEventListener('abort', learn);
      await channel.drain();
      return this.#reply('wait', record, context);
    });
  }

  cancel({ id }: Args, context: HandlerContext): Promise<Reply> {
    return this.#withJob(id, context, async (found) => {
      const requested = (await this.#scheduler.cancel(this.jobs, found.id)) ?? found;
      const worker = this.#scheduler.workerOf(found.id);
      const record = worker
        ? await waitBriefly(worker, this.#briefWaitMs(context) / 4, () => false)
        : requested;
      // The cancel itself did not fail, whatever became of the job.
      return { ...this.#reply('cancel', record, context), isError: undefined };
    });
  }

  async read(uri: URL, context: HandlerContext): Promise<object> {
    const handle = parseHandle(uri.href);
    const { tenant } = await callerOf(context, this.tenant);
    const record = handle && (await this.#scheduler.find(this.jobs, handle, tenant).catch(storeFailed));
    const reply = record ? jobReply(this.job, record, this.jobs.now()) : unknownJob(this.job);
    if (!record || !('structuredContent' in reply) || reply.structuredContent.state !== 'ready') {
      throw Object.assign(new Error(reply.content[0]?.text), { code: -32602, data: { uri: uri.href } });
    }
    safely(() => this.jobs.telemetry.emit('read', record));
    const text = JSON.stringify(reply.structuredContent.result);
    return { contents: [{ uri: uri.href, mimeType: 'application/json', text }] };
  }

  get #leastInterval(): number {
    return Math.min(MIN_INTERVAL_MS, this.job.pollIntervalMs);
  }

  #callerLeft(context: HandlerContext, afterMs: number): void {
    if (callOf(context)?.ending?.outcome === 'timeout') return;
    const { outcome, unexplained } = endingOfCancel(signalOf(context).reason);
    if (outcome === 'client_timeout' || unexplained)
      deadlines.gaveUp(this.#client(context), afterMs, !unexplained, this.jobs.now());
  }

  #client(context: HandlerContext): string {
    const request = field(context, 'mcpReq') ?? context;
    return (
      callOf(context)?.request.client.name ??
      textField(request, 'envelope', CLIENT_INFO, 'name') ??
      textField(this.protocol.getClientVersion?.(), 'name') ??
      ''
    );
  }

  /** The wait stays within the tool's own deadline, since a start that timed out would lose its handle. */
  #briefWaitMs(context: HandlerContext): number {
    return Math.min(BRIEF_WAIT_MS, (callOf(context)?.policy.timeoutMs ?? Infinity) / 2);
  }

  #longestHold(context: HandlerContext): number {
    return Math.min(
      this.job.holdMs,
      deadlines.longestHold(this.#client(context), this.jobs.now()),
      SAFE_SHARE * (callOf(context)?.policy.timeoutMs ?? Infinity),
    );
  }

  #noteOnSpan(event: JobEvent, record: JobRecord, context: HandlerContext): void {
    const span = callOf(context)?.span;
    if (span) span.jobAttributes = safely(() => this.jobs.telemetry.attributes(event, record));
  }

  #reply(event: JobEvent, record: JobRecord, context: HandlerContext): JobReply {
    this.#noteOnSpan(event, record, context);
    return jobReply(this.job, record, this.jobs.now());
  }

  #withJob(
    id: unknown,
    context: HandlerContext,
    work: (record: JobRecord) => Promise<Reply>,
  ): Promise<Reply> {
    return this.#asCaller(context, async ({ tenant }) => {
      const handle = parseHandle(String(id));
      const record = handle && (await this.#scheduler.find(this.jobs, handle, tenant));
      return record ? work(record) : unknownJob(this.job);
    });
  }

  async #asCaller(context: HandlerContext, work: (caller: Caller) => Promise<Reply>): Promise<Reply> {
    const caller = await callerOf(context, this.tenant);
    return work(caller).catch(storeFailed);
  }
}

/** The store's own message can hold a path or an address, which are not the caller's business. */
function storeFailed(error: unknown): never {
  warnOfStore(error);
  const code = textField(error, 'code');
  throw new Error(`The job store is unavailable${code ? ` (${code})` : ''}. Try again in a moment.`);
}
