import { SAFE_SHARE } from '../../../protocol/client-deadlines.js';
import type { JobEvent } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import { processWide } from '../process-wide.js';
import type { ToolErrorResult } from '../replies.js';
import { callOf } from '../sdk/dispatch.js';
import { channelOf } from '../sdk/reporter.js';
import { CLIENT_INFO, type HandlerContext, type Protocol, signalOf } from '../sdk/shapes.js';
import { verdictOfCancel } from '../verdict.js';
import { safely } from '../warn.js';
import { type Caller, callerOf } from './caller.js';
import type { JobSettings } from './definition.js';
import { type Desk, deskFor } from './desk.js';
import { parseHandle } from './handle.js';
import { ClientPatience } from './hold.js';
import type { Ledger } from './ledger.js';
import type { JobRecord } from './record.js';
import { type JobReply, jobReply, refusedStart, unknownJob, withUpstream } from './replies.js';
import { KEY } from './schemas.js';
import { briefly, waitFor } from './wait.js';
import { warnOfStore } from './worker.js';

// Enough for a provider to take or refuse the work, or for a cancel to take effect, and still "at once".
const MOMENT_MS = 1_000;
const LEAST_INTERVAL_MS = 1_000;

type Reply = JobReply | ToolErrorResult;
type Args = Record<string, unknown>;

const patience = processWide('client patience', () => new ClientPatience());

/** What the four tools and the resource of one registration do. */
export class JobTools {
  readonly #desk: Desk;

  constructor(
    private readonly ledger: Ledger,
    private readonly protocol: Protocol,
    private readonly tenant: JobSettings['tenant'],
    /** Whether the process may be frozen once it has replied. */
    private readonly isServerless: () => boolean,
  ) {
    this.#desk = deskFor(ledger);
  }

  start({ [KEY]: given, ...args }: Args, context: HandlerContext): Promise<Reply> {
    const { job } = this.ledger;
    const frozenSoon = this.isServerless();
    return this.#asCaller(context, async (caller) => {
      const key = (given as string | undefined)?.trim() || undefined;
      const traceparent = callOf(context)?.span.traceparent;
      const started = await this.#desk.start(this.ledger, { args, key, caller, traceparent });
      if ('refused' in started) return refusedStart(job, started.refused);

      const worker = started.isNew ? this.#desk.workerOf(started.record.id) : undefined;
      if (!worker || this.#desk.isQueued(worker)) return this.#reply('start', started.record, context);
      const ms = frozenSoon ? this.#longestHold(context) : this.#moment(context);
      const record = await briefly(worker, ms, ({ local, startedAt, provider }) =>
        local ? !!startedAt : !!provider,
      );
      return withUpstream(this.#reply('start', record, context), record);
    });
  }

  get({ id }: Args, context: HandlerContext): Promise<Reply> {
    return this.#withJob(id, context, async (found) => {
      const worker = this.#desk.workerOf(found.id);
      if (worker?.poke(this.#leastInterval))
        await briefly(worker, this.#moment(context), () => !worker.poke(Infinity));
      return this.#reply('get', worker?.record ?? found, context);
    });
  }

  wait(args: Args, context: HandlerContext): Promise<Reply> {
    const began = performance.now();
    return this.#withJob(args.id, context, async (found) => {
      const call = callOf(context);
      // Now as well, since a wait that its caller leaves has no reply.
      safely(() => call?.span.annotate(this.ledger.telemetry.attributes('wait', found)));
      const asked = (name: string): number | undefined =>
        args[name] === undefined ? undefined : Number(args[name]) * 1_000;
      const holdMs = Math.min(this.#longestHold(context), asked('timeout_seconds') ?? Infinity);
      const intervalMs = Math.max(
        this.#leastInterval,
        asked('poll_interval_seconds') ?? this.ledger.job.pollIntervalMs,
      );
      const signal = signalOf(context);
      const channel = channelOf(context);
      const hold = { holdMs: holdMs - (performance.now() - began), intervalMs, signal, channel };
      // At once, since the caller's next wait can arrive before this one has returned.
      const learn = (): void => this.#callerLeft(context, performance.now() - began);
      signal.addEventListener('abort', learn);
      const record = await waitFor(this.#desk, this.ledger, found, hold);
      signal.removeEventListener('abort', learn);
      await channel.drain();
      return this.#reply('wait', record, context);
    });
  }

  cancel({ id }: Args, context: HandlerContext): Promise<Reply> {
    return this.#withJob(id, context, async (found) => {
      const requested = (await this.#desk.cancel(this.ledger, found.id)) ?? found;
      const worker = this.#desk.workerOf(found.id);
      const record = worker ? await briefly(worker, this.#moment(context) / 4, () => false) : requested;
      // The cancel itself did not fail, whatever became of the job.
      return { ...this.#reply('cancel', record, context), isError: undefined };
    });
  }

  async read(uri: URL, context: HandlerContext): Promise<object> {
    const handle = parseHandle(uri.href);
    const { tenant } = await callerOf(context, this.tenant);
    const record = handle && (await this.#desk.find(this.ledger, handle, tenant).catch(storeFailed));
    const reply = record ? jobReply(this.ledger.job, record, this.ledger.now()) : unknownJob(this.ledger.job);
    if (!record || !('structuredContent' in reply) || reply.structuredContent.state !== 'ready') {
      throw Object.assign(new Error(reply.content[0]?.text), { code: -32602, data: { uri: uri.href } });
    }
    safely(() => this.ledger.telemetry.emit('read', record));
    const text = JSON.stringify(reply.structuredContent.result);
    return { contents: [{ uri: uri.href, mimeType: 'application/json', text }] };
  }

  get #leastInterval(): number {
    return Math.min(LEAST_INTERVAL_MS, this.ledger.job.pollIntervalMs);
  }

  #callerLeft(context: HandlerContext, afterMs: number): void {
    if (callOf(context)?.ending?.verdict.outcome === 'timeout') return;
    const { outcome, unexplained } = verdictOfCancel(signalOf(context).reason);
    if (outcome === 'client_timeout' || unexplained)
      patience.gaveUp(this.#client(context), afterMs, !unexplained, this.ledger.now());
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

  /** Within the tool's own deadline too: a start that timed out would lose its handle. */
  #moment(context: HandlerContext): number {
    return Math.min(MOMENT_MS, (callOf(context)?.policy.timeoutMs ?? Infinity) / 2);
  }

  #longestHold(context: HandlerContext): number {
    return Math.min(
      this.ledger.job.holdMs,
      patience.longestHold(this.#client(context), this.ledger.now()),
      SAFE_SHARE * (callOf(context)?.policy.timeoutMs ?? Infinity),
    );
  }

  #reply(event: JobEvent, record: JobRecord, context: HandlerContext): JobReply {
    safely(() => callOf(context)?.span.annotate(this.ledger.telemetry.attributes(event, record)));
    return jobReply(this.ledger.job, record, this.ledger.now());
  }

  #withJob(
    id: unknown,
    context: HandlerContext,
    work: (record: JobRecord) => Promise<Reply>,
  ): Promise<Reply> {
    return this.#asCaller(context, async ({ tenant }) => {
      const handle = parseHandle(String(id));
      const record = handle && (await this.#desk.find(this.ledger, handle, tenant));
      return record ? work(record) : unknownJob(this.ledger.job);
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
