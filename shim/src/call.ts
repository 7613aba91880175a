import type { Context } from '@opentelemetry/api';
import { WHOLE_SERVER } from '../../protocol/conventions.js';
import { CallSpan } from './call-span.js';
import type { Ticket } from './circuits.js';
import type { Monitor } from './monitor.js';
import type { Policy } from './policy.js';
import type { ProgressChannel } from './progress-channel.js';
import { askAuthor, evidenceOf, type HandlerTrace, type Verdict } from './verdict.js';
import { safely } from './warn.js';

export type TransportKind = 'stdio' | 'http' | 'sse' | 'other';

export interface RequestFacts {
  id?: string | number;
  method: string;
  /** Where it is seen. A proxy stands in front of the server. */
  side: 'server' | 'proxy' | 'client';
  tool?: string;
  /** Whether the server has a tool of that name. A low-level server cannot say. */
  registered?: boolean;
  wait: boolean;
  asksIdentity?: boolean;
  /** Held only to keep them out of exception text and progress messages. */
  args: unknown;
  client: { name?: string; version?: string };
  serverVersion?: string;
  protocolVersion?: string;
  transport: TransportKind;
  parent: Context;
}

// A handler that honours its signal needs a moment to unwind. That is not leaked work.
const UNWIND_MS = 50;

/** One request, from its arrival until both the caller's wait and the handler's work are over. */
export class Call {
  readonly span: CallSpan;
  readonly startedAt: number;
  readonly handler: HandlerTrace = { entered: false };
  /** Set once the caller has its answer or has gone. */
  ending?: { verdict: Verdict; at: number };
  #epoch?: number;
  #working = false;

  constructor(
    readonly monitor: Monitor,
    readonly request: RequestFacts,
    readonly policy: Policy,
    readonly progress: ProgressChannel,
  ) {
    this.startedAt = monitor.now();
    this.span = new CallSpan(monitor.spans, request, policy);
  }

  get working(): boolean {
    return this.#working;
  }

  /** Asks the tool's breaker, and returns its refusal if there is one. */
  admit(): Exclude<Ticket, { epoch: number }> | undefined {
    const { tool } = this.request;
    if (!this.policy.breaker || tool === undefined || this.ending) return undefined;
    const ticket = this.monitor.circuits.admit(this.#circuit(tool), this.policy.breaker, this.monitor.now());
    if (!('epoch' in ticket)) return ticket;
    this.#epoch = ticket.epoch;
    return undefined;
  }

  /** Fixes the outcome. The first verdict stands. */
  settle(verdict: Verdict): void {
    if (this.ending) return;
    this.ending = { verdict, at: this.monitor.now() };
    this.progress.close();
    this.#tellBreaker(verdict, this.ending.at);
  }

  /** Sends the span. `undelivered`: the reply could not be written, so the caller never had it. */
  report(undelivered = false): void {
    if (!this.ending || !this.monitor.running.has(this)) return;
    const answered = ['ok', 'error'].includes(this.ending.verdict.outcome);
    const verdict: Verdict = undelivered && answered ? { outcome: 'disconnected' } : this.ending.verdict;
    const { firstAt, count, latest } = this.progress;
    const firstMs = firstAt === undefined ? undefined : firstAt - this.startedAt;
    this.monitor.ended(this);
    this.span.end(verdict, this.ending.at - this.startedAt, { count, firstMs, latest });
  }

  end(verdict: Verdict): void {
    this.settle(verdict);
    this.report();
  }

  workStarted(): void {
    this.#working = true;
  }

  /** The handler has returned, or the process is ending under it (`lost`). */
  workEnded(outcome: 'ok' | 'error' | 'lost'): void {
    if (!this.#working) return;
    this.#working = false;
    this.monitor.overrunEnded(this);
    const now = this.monitor.now();
    if (this.ending && !this.request.wait && now - this.ending.at > UNWIND_MS)
      this.span.followUp(outcome, now - this.startedAt);
  }

  /** A proxy cannot tell which tools share a fate, so it has one breaker for all. */
  #circuit(tool: string): string {
    return this.request.side === 'proxy' ? WHOLE_SERVER : tool;
  }

  #tellBreaker(verdict: Verdict, now: number): void {
    const { tool } = this.request;
    const { breaker } = this.policy;
    if (!breaker || tool === undefined || this.#epoch === undefined) return;
    const evidence = evidenceOf(verdict, askAuthor(breaker.isFailure, tool, verdict, now - this.startedAt));
    const call = { epoch: this.#epoch, evidence };
    safely(() => this.monitor.circuits.record(this.#circuit(tool), breaker, call, now));
  }
}
