import { type Attributes, type Context, ROOT_CONTEXT, type Span } from '@opentelemetry/api';
import { ATTR, EVENT, type Phase, ROLE, TOOL_CALL } from '../../../protocol/conventions.js';
import { limitSize, withoutUndefined } from '../collections.js';
import type { SpanQueue } from '../export/queue.js';
import { safely } from '../warn.js';
import type { Circuit } from './breaker.js';
import { Call, type CallTracker } from './call.js';
import { shortName } from './call-span.js';
import { Circuits } from './circuits.js';
import { FreezeWatch } from './freezes.js';
import type { Policy } from './policy.js';
import type { ProgressChannel } from './progress-channel.js';
import type { RequestFacts, TransportKind } from './request.js';
import { createSpanSource, type ServerIdentity, type SpanSource } from './span-source.js';

// Heartbeats list a call once it has run this long.
const LONG_CALL_MS = 1_000;
const HEARTBEAT_MS = { least: 250, busy: 1_000, idle: 15_000, idleStdio: 60_000 };
const MAX_LISTED = 1_000;
const MAX_OVERRUNS = 200;
// A process that lives this long after a signal was not stopping after all.
const STOPPING_MS = 120_000;

function circuitAttributes(tool: string, circuit: Circuit, now: number): Attributes {
  return withoutUndefined({
    [ATTR.tool]: shortName(tool),
    [ATTR.circuitState]: circuit.state,
    [ATTR.circuitCause]: circuit.state === 'closed' ? undefined : circuit.cause,
    [ATTR.probeInMs]: circuit.state === 'open' ? Math.max(0, circuit.probeAt - now) : undefined,
  });
}

/**
 * One server's running calls, jobs and circuits, and their heartbeats. It outlives the server objects that stateless
 * HTTP builds for each request.
 */
export class Monitor implements CallTracker {
  readonly spans: SpanSource;
  readonly freezes: FreezeWatch;
  /** Set if the server obeys overrides. It adds its events to each heartbeat. */
  control?: { describe(): [event: string, Attributes][]; stop(): void };
  readonly #running = new Set<Call>();
  readonly circuits = new Circuits((tool, circuit, isNew) => {
    if (!isNew || circuit.state !== 'closed') {
      this.startSpan(ROLE.circuitChange, circuitAttributes(tool, circuit, this.now())).end();
    }
    this.noteChange();
  });

  /** Calls that were cut off, but whose handlers still run. Some never return, so the set is bounded. */
  readonly #overruns = new Set<Call>();
  readonly #jobs = new Set<() => Attributes>();
  #listed = new Set<Call>();
  #connection?: { transport: TransportKind; ephemeral: boolean; version?: string };
  #callsReported = 0;
  #sequence = 0;
  #signalledAt = -Infinity;
  #last = { at: -Infinity, intervalMs: 0 };
  #changed = false;
  #timer?: { handle: NodeJS.Timeout; at: number };

  constructor(
    readonly server: ServerIdentity,
    readonly queue: SpanQueue,
    readonly now: () => number = () => performance.now(),
  ) {
    this.spans = createSpanSource(server, queue);
    this.freezes = new FreezeWatch(now);
  }

  connected(transport: TransportKind, ephemeral = false, version?: string): void {
    const isFirst = !this.#connection || (this.#connection.transport === 'other' && transport !== 'other');
    this.#connection = { transport, ephemeral, version };
    if (isFirst) this.#beat();
  }

  begin(request: RequestFacts, policy: Policy, progress?: ProgressChannel): Call {
    const call = new Call(this, request, policy, progress);
    this.#running.add(call);
    if (request.method === TOOL_CALL) this.#wakeBy(call.startedAt + LONG_CALL_MS);
    return call;
  }

  ended(call: Call): void {
    this.#running.delete(call);
    if (call.request.method !== TOOL_CALL) return;
    if (!call.ending?.inputRequired) this.#callsReported++;
    // A wait that its caller has left takes up no capacity.
    if (call.working && !call.request.wait) {
      limitSize(this.#overruns.add(call), MAX_OVERRUNS);
      this.#wakeBy(call.startedAt + LONG_CALL_MS);
    }
    if (this.#listed.has(call)) this.noteChange();
  }

  workEnded(call: Call): void {
    if (this.#overruns.delete(call) && this.#listed.has(call)) this.noteChange();
  }

  /** Lists a job in the heartbeats, until the returned function is called. */
  listJob(describe: () => Attributes): () => void {
    // A stateless server resumes its jobs before any request has shown its transport.
    this.#connection ??= { transport: 'other', ephemeral: false };
    this.#jobs.add(describe);
    this.noteChange();
    return () => {
      this.#jobs.delete(describe);
      this.noteChange();
    };
  }

  /** Sends a heartbeat now if a change is waiting for one. */
  beatIfChanged(): void {
    if (this.#changed) this.#beat();
  }

  signalled(): void {
    this.#signalledAt = this.now();
    this.#beat();
  }

  /** The process is ending, so its running calls are lost. */
  stop(failed = false): void {
    for (const call of this.#running) call.end({ outcome: 'lost' });
    for (const call of this.#overruns) call.workEnded('lost');
    this.#beat(failed && this.now() - this.#signalledAt >= STOPPING_MS ? 'crashed' : 'stopped');
  }

  /** Ends the heartbeats, until it is connected again. */
  leave(): void {
    this.#beat('stopped');
    this.#connection = undefined;
    this.control?.stop();
  }

  /** Starts a span that is not a request's. */
  startSpan(role: string, own: Attributes, parent: Context = ROOT_CONTEXT): Span {
    const attributes = { [ATTR.role]: role, [ATTR.serverName]: this.spans.serverName, ...own };
    return this.spans.tracer.startSpan(`tailwatch.${role}`, { attributes }, parent);
  }

  /** Has a heartbeat sent soon. */
  noteChange(): void {
    this.#changed = true;
    this.#wakeBy(this.#dueAt());
  }

  #awaited(): Call[] {
    return [...this.#running].filter((call) => call.request.method === TOOL_CALL && !call.ending);
  }

  #toolCalls(): Call[] {
    return [...this.#awaited().slice(0, MAX_LISTED), ...this.#overruns];
  }

  #dueAt(): number {
    const { at, intervalMs } = this.#last;
    if (this.#changed) return at + HEARTBEAT_MS.least;
    const unlisted = this.#toolCalls().filter((call) => !this.#listed.has(call));
    const due = Math.min(at + intervalMs, ...unlisted.map((call) => call.startedAt + LONG_CALL_MS));
    return Math.max(due, at + HEARTBEAT_MS.least);
  }

  #wakeBy(at: number): void {
    if (this.#timer && this.#timer.at <= at) return;
    clearTimeout(this.#timer?.handle);
    const wake = (): void => {
      this.#timer = undefined;
      const due = this.#dueAt();
      if (due <= this.now()) this.#beat();
      else this.#wakeBy(due);
    };
    this.#timer = { at, handle: setTimeout(() => safely(wake), Math.max(1, at - this.now())).unref() };
  }

  #beat(phase?: Phase): void {
    if (!this.#connection) return;
    const now = this.now();
    const isLong = (call: Call): boolean => now - call.startedAt >= LONG_CALL_MS;
    const calls = this.#toolCalls().filter(isLong);
    const unlisted = this.#awaited()
      .slice(MAX_LISTED)
      .filter((call) => isLong(call) && !call.request.wait);
    const circuits = [...this.circuits.entries()];
    const busy =
      this.#jobs.size > 0 ||
      calls.some((call) => !call.ending) ||
      circuits.some(([, { state }]) => state !== 'closed');
    const isPerUser = this.#connection.transport === 'stdio' || this.server.caller !== undefined;
    const intervalMs = HEARTBEAT_MS[busy ? 'busy' : isPerUser ? 'idleStdio' : 'idle'];

    const span = this.startSpan(ROLE.heartbeat, {
      [ATTR.sequence]: ++this.#sequence,
      [ATTR.intervalMs]: intervalMs,
      [ATTR.phase]: phase ?? (now - this.#signalledAt < STOPPING_MS ? 'stopping' : 'running'),
      [ATTR.ephemeral]: this.#connection.ephemeral,
      [ATTR.transport]: this.#connection.transport,
      [ATTR.serverVersion]: this.#connection.version,
      [ATTR.callsReported]: this.#callsReported,
      [ATTR.callsUnlisted]: unlisted.length || undefined,
      [ATTR.spansDropped]: this.queue.droppedBy(this.spans.serverName),
    });
    // Span events, unlike spans, would keep attributes that have no value.
    for (const call of calls) span.addEvent(EVENT.running, withoutUndefined(call.span.whileRunning(now)));
    for (const job of [...this.#jobs].slice(0, MAX_LISTED)) span.addEvent(EVENT.job, withoutUndefined(job()));
    for (const [tool, circuit] of circuits)
      span.addEvent(EVENT.circuit, circuitAttributes(tool, circuit, now));
    for (const [event, attributes] of this.control?.describe() ?? [])
      span.addEvent(event, withoutUndefined(attributes));
    span.end();

    this.#listed = new Set(calls);
    this.#last = { at: now, intervalMs };
    this.#changed = false;
    this.#wakeBy(this.#dueAt());
  }
}
