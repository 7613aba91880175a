import type { Attributes } from '@opentelemetry/api';
import { SAFE_SHARE } from '../../../protocol/client-deadlines.js';
import type { JobEvent } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import { endingOfCancel } from '../core/ending.js';
import { CLIENT_INFO } from '../core/messages.js';
import { processWide } from '../process-wide.js';
import { type HandlerContext, type Protocol, signalOf } from '../sdk/shapes.js';
import { callOf } from '../server/handlers.js';
import { safely } from '../warn.js';
import { type Caller, callerOf } from './caller.js';
import { ClientDeadlines } from './client-deadlines.js';
import type { Job, JobSettings } from './definition.js';
import type { JobRecord } from './record.js';
import type { JobRepository } from './repository.js';
import { type JobScheduler, schedulerFor, type Started } from './scheduler.js';
import { waitBriefly, waitFor, type WaitOptions } from './wait.js';
import { warnOfStore } from './worker.js';

// Long enough for a provider to take or refuse the work, or for a cancel to take effect.
const BRIEF_WAIT_MS = 1_000;
const MIN_INTERVAL_MS = 1_000;

const deadlines = processWide('client deadlines', () => new ClientDeadlines());

/** What a caller can do with one kind of job. The four tools and native tasks put it into their own replies. */
export class JobActions {
  readonly job: Job;
  readonly #scheduler: JobScheduler;

  constructor(
    readonly jobs: JobRepository,
    private readonly protocol: Protocol,
    private readonly tenant: JobSettings['tenant'],
    /** Whether the process may be frozen once it has replied. */
    private readonly isServerless: () => boolean,
  ) {
    this.#scheduler = schedulerFor(jobs);
    this.job = jobs.job;
  }

  callerOf(context: HandlerContext): Promise<Caller> {
    return callerOf(context, this.tenant);
  }

  /** `ran` means that this request began the work, and gave it a moment to start or fail. */
  async start(
    args: unknown,
    key: string | undefined,
    context: HandlerContext,
  ): Promise<Started & { ran?: boolean }> {
    const frozenSoon = this.isServerless();
    const caller = await this.callerOf(context);
    const traceparent = callOf(context)?.span.traceparent;
    const started = await this.#scheduler
      .start(this.jobs, { args, key, caller, traceparent })
      .catch(storeFailed);
    const worker = 'record' in started && started.isNew && this.#scheduler.workerOf(started.record.id);
    if (!worker || this.#scheduler.isQueued(worker)) return started;
    const ms = frozenSoon ? this.longestHold(context) : this.#briefWaitMs(context);
    const record = await waitBriefly(worker, ms, ({ local, startedAt, provider }) =>
      local ? !!startedAt : !!provider,
    );
    return { record, isNew: true, ran: true };
  }

  /** Another tenant's job is not found. */
  find(id: string, tenant: string): Promise<JobRecord | undefined> {
    return this.#scheduler.find(this.jobs, id, tenant).catch(storeFailed);
  }

  /** Asks the job's provider, unless its last answer is fresh. */
  async refresh(found: JobRecord, context: HandlerContext): Promise<JobRecord> {
    const worker = this.#scheduler.workerOf(found.id);
    if (worker?.checkIfStale(this.leastIntervalMs))
      await waitBriefly(worker, this.#briefWaitMs(context), () => !worker.checkIfStale(Infinity));
    return worker?.record ?? found;
  }

  wait(found: JobRecord, hold: WaitOptions): Promise<JobRecord> {
    return waitFor(this.#scheduler, this.jobs, found, hold);
  }

  async cancel(found: JobRecord, context: HandlerContext): Promise<JobRecord> {
    const requested = (await this.#scheduler.cancel(this.jobs, found.id).catch(storeFailed)) ?? found;
    const worker = this.#scheduler.workerOf(found.id);
    return worker ? waitBriefly(worker, this.#briefWaitMs(context) / 4, () => false) : requested;
  }

  /** Puts the request on the job's timeline. */
  note(event: JobEvent, record: JobRecord, context: HandlerContext, more?: Attributes): void {
    const span = callOf(context)?.span;
    if (span)
      span.jobAttributes = safely(() => ({ ...this.jobs.telemetry.attributes(event, record), ...more }));
  }

  get leastIntervalMs(): number {
    return Math.min(MIN_INTERVAL_MS, this.job.pollIntervalMs);
  }

  longestHold(context: HandlerContext): number {
    return Math.min(
      this.job.holdMs,
      deadlines.longestHold(this.#client(context), this.jobs.now()),
      SAFE_SHARE * (callOf(context)?.policy.timeoutMs ?? Infinity),
    );
  }

  /** Learns the client's deadline from a wait that it has left. */
  callerLeft(context: HandlerContext, afterMs: number): void {
    if (callOf(context)?.ending?.outcome === 'timeout') return;
    const { outcome, unexplained } = endingOfCancel(signalOf(context).reason);
    if (outcome === 'client_timeout' || unexplained)
      deadlines.gaveUp(this.#client(context), afterMs, !unexplained, this.jobs.now());
  }

  #client(context: HandlerContext): string {
    const request = field(context, 'mcpReq') ?? context;
    return (
      callOf(context)?.request.clientProgram ??
      textField(request, 'envelope', CLIENT_INFO, 'name') ??
      textField(this.protocol.getClientVersion?.(), 'name') ??
      ''
    );
  }

  /** The wait stays within the tool's own deadline, since a start that timed out would lose its handle. */
  #briefWaitMs(context: HandlerContext): number {
    return Math.min(BRIEF_WAIT_MS, (callOf(context)?.policy.timeoutMs ?? Infinity) / 2);
  }
}

/** The store's own message can hold a path or an address, which are not the caller's business. */
export function storeFailed(error: unknown): never {
  warnOfStore(error);
  const code = textField(error, 'code');
  throw new Error(`The job store is unavailable${code ? ` (${code})` : ''}. Try again in a moment.`);
}
