import type { Attributes } from '@opentelemetry/api';
import { ProgressLog } from '../core/progress-log.js';
import { scrub, withoutArguments } from '../../../protocol/scrub.js';
import { MAX_DELAY_MS } from '../checks.js';
import type { Progress } from '../core/progress-channel.js';
import { messageOf } from '../core/upstream.js';
import { inWords } from '../duration.js';
import { safely, warnOnce } from '../warn.js';
import type { LocalWork, ProviderWork } from './definition.js';
import { failure, pastDeadline, success } from './endings.js';
import { slotOf } from './handle.js';
import { type JobOwner, ProviderWatch } from './provider.js';
import { deadlineOf, ended, type JobEnding, type JobRecord, LEASE_MS } from './record.js';
import type { JobRepository, RecordUpdate } from './repository.js';
import { sleep, Sleeper, within } from './timing.js';

// How soon a running job hears of a cancel that another process took, and shares its progress.
const SYNC_MS = 1_000;
const RENEW_MS = LEASE_MS / 3;

/** Runs one job that this process owns, from its place in the queue until its work has stopped. */
export class Worker implements JobOwner {
  /** Wakes at every change of the record or the progress, and after every check of a provider. */
  readonly changes = new Sleeper();
  readonly #log: ProgressLog;
  readonly #release = new AbortController();
  /** The user's code gets this signal. */
  readonly #stop = new AbortController();
  readonly #ownerId: string;
  #record: JobRecord;
  #writing: Promise<unknown> = Promise.resolve();
  #watch?: ProviderWatch;
  #finishing = false;

  constructor(
    private readonly jobs: JobRepository,
    record: JobRecord,
    private readonly args: unknown,
    /** When the job's last owner last wrote. */
    private readonly seenAt: number,
  ) {
    this.#record = record;
    this.#ownerId = record.owner.id;
    this.#log = new ProgressLog(record.progress);
    void this.#keepInSync();
  }

  get record(): JobRecord {
    return this.#record.ending ? this.#record : { ...this.#record, progress: this.#log.latest };
  }

  get released(): AbortSignal {
    return this.#release.signal;
  }

  now(): number {
    return this.jobs.now();
  }

  /** Arguments that could not be stored cannot be recognised after a restart, so then no text is exported. */
  readonly redact = (text: string): string =>
    this.args === undefined ? '' : scrub(withoutArguments(text, [this.args, this.#record.provider?.ref]));

  progress(update: Partial<Progress>): void {
    safely(() => {
      const now = this.now();
      if (!this.#log.note(update, now, this.#record.local)) return;
      this.changes.wake();
      if (!this.released.aborted && this.#log.takeMilestone(now - this.#record.createdAt, now))
        this.jobs.telemetry.emit('progress', this.#record, this.#progressAttributes());
    });
  }

  /** Asks the provider now if its last answer is older than this. Returns whether an answer is on its way. */
  checkIfStale(maxAgeMs: number): boolean {
    return this.#watch?.checkIfStale(maxAgeMs) ?? false;
  }

  /** Changes the record. Writes run in turn, so that this process's copy never goes backwards. */
  change(update: RecordUpdate): Promise<JobRecord | undefined> {
    const writing = this.#writing.then(async () => {
      const record = await this.jobs.change(slotOf(this.#record.id), (stored, now) =>
        stored.id === this.#record.id ? update(stored, now) : stored,
      );
      this.#applyStored(record);
      return record;
    });
    this.#writing = writing.catch(() => {});
    return writing;
  }

  /** Does the work, and resolves when its place is free for another job. */
  async work(): Promise<void> {
    const { job, telemetry } = this.jobs;
    const resumed = this.#record.startedAt !== undefined;
    if (!resumed) {
      await this.#updateUntilStored((record, now) =>
        now >= deadlineOf(record) ? ended(record, pastDeadline(record), now) : { ...record, startedAt: now },
      );
    }
    if (this.released.aborted) return;
    this.#log.begin(this.now());
    const unlist = telemetry.list(() => ({
      ...telemetry.attributes('progress', this.#record),
      ...this.#progressAttributes(),
      ...this.#watch?.attributes(),
    }));
    const working =
      'local' in job.work ? this.#run(job.work.local) : this.#delegate(job.work.provider, resumed);
    const stopped = working.then(() => {
      this.#log.end(this.now());
      telemetry.emit('stopped', this.#record, this.#progressAttributes());
      unlist();
    });
    // Work that ignores its signal still takes up its place, but a hang must not block the queue for ever.
    await within(Math.min(2 * this.#record.timeoutMs, MAX_DELAY_MS), stopped);
  }

  async #run(work: LocalWork<unknown>): Promise<void> {
    const { id, tenant } = this.#record;
    const { signal } = this.#stop;
    let ending: JobEnding;
    try {
      const progress = (update: Progress): void => this.progress(update);
      ending = success(await work.run(this.args, { id, tenant, signal, progress }), this.redact);
    } catch (error) {
      ending = failure(error, this.redact);
    }
    // Work that was told to stop may return half of a result.
    if (signal.aborted)
      ending =
        this.#record.cancelRequestedAt === undefined ? pastDeadline(this.#record) : { outcome: 'cancelled' };
    await this.#finish(ending);
  }

  async #delegate(work: ProviderWork<unknown, unknown>, resumed: boolean): Promise<void> {
    let ref = this.#record.provider?.ref;
    if (!resumed) {
      const { id, tenant } = this.#record;
      try {
        ref = JSON.parse(
          JSON.stringify((await work.start(this.args, { id, tenant, signal: this.#stop.signal })) ?? null),
        );
      } catch (error) {
        return this.#finish(failure(error, this.redact));
      }
      await this.#updateUntilStored((record) => ({ ...record, provider: { ref } }));
    }
    const pendingAt = resumed ? this.seenAt : this.now();
    const watch = new ProviderWatch(this, work, this.jobs.job.pollIntervalMs, pendingAt);
    this.#watch = watch;
    const ending = await watch.follow(!resumed);
    if (ending) await this.#finish(ending);
    // Work at the provider is cancelled if the job ended without it, since nobody will fetch its result.
    const end = this.#record.ending;
    const abandoned = end && (end.at >= deadlineOf(this.#record) || !this.#record.provider);
    if (abandoned && end.outcome !== 'ok' && end.outcome !== 'error') await watch.stopWork(ref);
  }

  async #keepInSync(): Promise<void> {
    while (!this.released.aborted) {
      const left = deadlineOf(this.#record) - this.now();
      const every = this.#record.startedAt === undefined ? RENEW_MS : SYNC_MS;
      // The first pause is short, since a new job is usually about to leave the queue.
      const isYoung = this.now() - this.#record.createdAt < SYNC_MS;
      await sleep(Math.min(isYoung ? SYNC_MS : every, left > 0 ? left : SYNC_MS), this.released);
      if (this.released.aborted) return;
      // A provider's watch keeps the deadline itself, since it checks one last time.
      if (this.now() >= deadlineOf(this.#record) && !this.#record.provider && !this.#finishing) {
        this.#abortAtDeadline();
        await this.#updateUntilStored((record, now) =>
          record.provider ? record : ended(record, pastDeadline(record), now),
        );
      }
      await this.#updateAsOwner((record, now) => {
        const isCurrent =
          record.progress?.at === this.#log.latest?.at && now - record.seenAt < RENEW_MS - 100;
        return isCurrent ? record : { ...record };
      }).catch(warnOfStore);
    }
  }

  #finish(ending: JobEnding): Promise<void> {
    this.#finishing = true;
    const at = ending.at ?? this.now();
    return this.#updateUntilStored((record, now) => ended(record, { ...ending, at }, now));
  }

  /** Updates the job only if it is unfinished and still this process's, and renews the lease. */
  #updateAsOwner(update: RecordUpdate<JobRecord>): Promise<unknown> {
    return this.change((record, now) => {
      if (record.ending || record.owner.id !== this.#ownerId) return record;
      const next = update(record, now);
      return next === record ? record : { ...next, progress: this.#log.latest, seenAt: now };
    });
  }

  /** Retries until the store takes the update, since a result or a provider's reference exists nowhere else. */
  async #updateUntilStored(update: RecordUpdate<JobRecord>): Promise<void> {
    while (!this.released.aborted) {
      try {
        await this.#updateAsOwner(update);
        return;
      } catch (error) {
        warnOfStore(error);
        await sleep(SYNC_MS);
      }
    }
  }

  #applyStored(record: JobRecord | undefined): void {
    const cancelIsNews = this.#record.cancelRequestedAt !== record?.cancelRequestedAt;
    const isSame = record?.id === this.#record.id;
    if (isSame) this.#record = record;
    if (!isSame || record.ending || record.owner.id !== this.#ownerId) {
      this.#release.abort();
      if (this.#record.ending?.outcome === 'timeout') this.#abortAtDeadline();
      else if (!this.#finishing) this.#stop.abort();
    } else if (cancelIsNews) {
      // A provider's start goes on, since only its answer says what there is to cancel.
      if (record.local && !this.#finishing)
        this.#stop.abort(new DOMException('The job was cancelled', 'AbortError'));
      this.#watch?.sleeper.wake();
    }
    this.changes.wake();
  }

  #abortAtDeadline(): void {
    const message = `The job's deadline of ${inWords(this.#record.timeoutMs)} passed`;
    this.#stop.abort(new DOMException(message, 'TimeoutError'));
  }

  #progressAttributes(): Attributes {
    return this.#log.attributes(this.now(), this.redact);
  }
}

export function warnOfStore(error: unknown): void {
  warnOnce(
    'store',
    `the job store failed, and will be tried again: ${scrub(messageOf(error)) || 'no reason given'}`,
  );
}
