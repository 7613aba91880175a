import type { Attributes } from '@opentelemetry/api';
import { ATTR } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import type { Progress } from '../core/progress-channel.js';
import { blamesRequest, upstreamLabel, upstreamOf } from '../core/upstream.js';
import type { JobContext, ProviderStatus, ProviderWork } from './definition.js';
import { failure, pastDeadline, success } from './endings.js';
import { deadlineOf, type JobEnding, type JobRecord } from './record.js';
import { pauseBetweenChecks, Sleeper, withTimeout } from './timing.js';

const LONGEST_CHECK_MS = 30_000;
const LAST_CHECK_MS = 5_000;
// A single 404 can mean that the provider does not know the job yet, and a single 401 that a token is being renewed.
const MAX_REFUSALS = 3;
const UNSEEN_AFTER_MS = 60_000;
// After a restart or a sleep the network may be slow to return, and an overdue job's result may be waiting.
const GRACE_MS = 60_000;

export interface JobOwner {
  readonly record: JobRecord;
  /** Fires when the job has ended, or belongs to another process. */
  readonly released: AbortSignal;
  now(): number;
  progress(update: Partial<Progress>): void;
  readonly redact: (text: string) => string;
  readonly changes: Sleeper;
}

function retryAfterMs(error: unknown): number {
  const headers = field(error, 'headers') ?? field(error, 'response', 'headers');
  const seconds = headers instanceof Headers ? headers.get('retry-after') : field(headers, 'retry-after');
  return Number(seconds) * 1_000 || 0;
}

/** Checks on work at a provider until it ends. */
export class ProviderWatch {
  readonly sleeper = new Sleeper();
  #failures = 0;
  #refusals = 0;
  #notBefore = 0;
  #lastFailure?: string;
  #checkedAt = -Infinity;
  #askedAt = -Infinity;
  #graceUntil = 0;
  #checking = false;

  constructor(
    private readonly owner: JobOwner,
    private readonly work: ProviderWork<unknown, unknown>,
    private readonly pollIntervalMs: number,
    /** When the work was last known to be unfinished. */
    private pendingAt: number,
  ) {}

  /** Says how many checks have failed in a row, and with what. */
  attributes(): Attributes {
    return { [ATTR.jobFailedChecks]: this.#failures || undefined, [ATTR.jobCheckError]: this.#lastFailure };
  }

  /** Checks now, unless the last check is fresh or failed. Returns whether a check is under way. */
  checkIfStale(maxAgeMs: number): boolean {
    if (this.#checking) return true;
    if (this.#failures > 0 || this.owner.now() - this.#checkedAt < maxAgeMs) return false;
    this.#checking = true;
    this.sleeper.wake();
    return true;
  }

  /** `fresh` means that the provider has only just taken the work, so the first check can wait. */
  async follow(fresh: boolean): Promise<JobEnding | undefined> {
    const { owner } = this;
    if (fresh) {
      this.#checkedAt = this.#askedAt = owner.now();
      if (owner.record.cancelRequestedAt === undefined) await this.#pause();
    }
    while (!owner.released.aborted) {
      const wasCancelled = owner.record.cancelRequestedAt !== undefined;
      // An overdue job is checked too, since it may have finished while this server was down.
      const overdue = owner.now() >= deadlineOf(owner.record);
      if (owner.now() - this.#askedAt > UNSEEN_AFTER_MS) this.#graceUntil = owner.now() + GRACE_MS;
      this.#askedAt = owner.now();
      this.#checking = true;
      const ending = await this.#check();
      if (ending) return ending;
      if (wasCancelled && !overdue && (await this.stopWork(owner.record.provider?.ref)))
        return { outcome: 'cancelled' };
      if (overdue && (this.#failures === 0 || owner.now() >= this.#graceUntil))
        return pastDeadline(owner.record, this.#lastFailure);
      this.#checking = false;
      owner.changes.wake();
      if (wasCancelled || owner.record.cancelRequestedAt === undefined) await this.#pause();
    }
    return undefined;
  }

  /** Resolves to whether the provider took the cancel. */
  async stopWork(ref: unknown): Promise<boolean> {
    if (!this.work.cancel) return false;
    return this.#ask((context) => this.work.cancel?.(ref, context)).then(
      () => true,
      () => false,
    );
  }

  #ask<T>(question: (context: JobContext) => T): Promise<Awaited<T>> {
    const { id, tenant } = this.owner.record;
    const left = deadlineOf(this.owner.record) - this.owner.now();
    const timeoutMs = Math.min(LONGEST_CHECK_MS, Math.max(LAST_CHECK_MS, left));
    return withTimeout(timeoutMs, 'The provider', (signal) => question({ id, tenant, signal }));
  }

  async #check(): Promise<JobEnding | undefined> {
    const { owner } = this;
    let status: ProviderStatus;
    try {
      status = await this.#ask((context) => this.work.check(owner.record.provider?.ref, context));
      if (!['pending', 'ready', 'failed', 'cancelled'].includes(status?.state)) {
        const message = 'check() must return a state of pending, ready, failed or cancelled';
        throw Object.assign(new TypeError(message), { code: 'bad_provider_state' });
      }
    } catch (error) {
      const upstream = upstreamOf(error);
      const isPermanent = blamesRequest(upstream.status) || upstream.code === 'bad_provider_state';
      this.#failures++;
      this.#refusals = isPermanent ? this.#refusals + 1 : 0;
      this.#notBefore = owner.now() + retryAfterMs(error);
      this.#lastFailure = upstreamLabel(upstream) || 'an exception';
      return this.#refusals >= MAX_REFUSALS ? failure(error, owner.redact) : undefined;
    }
    const now = owner.now();
    const unseen = now - this.pendingAt > Math.max(UNSEEN_AFTER_MS, 2 * this.pollIntervalMs) || undefined;
    this.#failures = this.#refusals = 0;
    this.#lastFailure = undefined;
    this.#checkedAt = this.pendingAt = now;
    if (status.state === 'ready') return { ...success(status.result, owner.redact), unseen };
    if (status.state === 'failed') return { ...failure(status.error, owner.redact), unseen };
    if (status.state === 'cancelled') return { outcome: 'cancelled', unseen };
    owner.progress(status);
    return undefined;
  }

  #pause(): Promise<void> {
    const { record, released } = this.owner;
    const now = this.owner.now();
    // The jitter keeps jobs that began together from checking together.
    const pause =
      pauseBetweenChecks(this.pollIntervalMs, now - record.createdAt, this.#failures) *
      (0.8 + Math.random() * 0.4);
    const until = now < deadlineOf(record) ? deadlineOf(record) : this.#graceUntil;
    return this.sleeper.sleep(Math.min(Math.max(pause, this.#notBefore - now), until - now), released);
  }
}
