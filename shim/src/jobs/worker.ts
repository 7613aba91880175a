import type { Attributes } from '@opentelemetry/api';
import { scrub, withoutArguments } from '../../../protocol/scrub.js';
import { MAX_DELAY_MS } from '../checks.js';
import type { Progress } from '../core/progress-channel.js';
import { messageOf } from '../core/upstream.js';
import { inWords } from '../duration.js';
import { safely, warnOnce } from '../warn.js';
import type { LocalWork, ProviderWork } from './definition.js';
import { failure, pastDeadline, success } from './endings.js';
import { slotOf } from './handle.js';
import { ProgressLog } from './progress-log.js';
import { type JobOwner, ProviderWatch } from './provider.js';
import { deadlineOf, ended, type JobEnding, type JobRecord, LEASE_MS } from './record.js';
import type { JobRepository, RecordUpdate } from './repository.js';
import { Sleeper, within } from './timing.js';

// How soon a running job hears of a cancel that another process took, and shares its progress.
const SYNC_MS = 1_000;
const RENEW_MS = LEASE_MS / 3;

/** Tends one job that this process owns, from its place in the queue until its work has stopped. */
export class Worker implements JobOwner {
  /** Rings at every change of the record or the progress, and after every check of a provider. */
  readonly changes = new Sleeper();
  readonly #log: ProgressLog;
  readonly #release = new AbortController();
  /** What the author's code sees. */
  readonly #stop = new AbortController();
  readonly #ownerId: string;
  #record: JobRecord;
  #writing: Promise<unknown> = Promise.resolve();
  #watch?: ProviderWatch;
  #finishing = false;

  constructor(
    private readonly repository: JobRepository,
    record: JobRecord,
    private readonly args: unknown,
    /** When the job's last owner last wrote. */
    private readonly seenAt: number,
  ) {
    this.#record = record;
    this.#ownerId = record.owner.id;
    this.#log = new ProgressLog(record.progress);
    void this.#tend();
  }

  get record(): JobRecord {
    return this.#record.ending ? this.#record : { ...this.#record, progress: this.#log.latest };
  }

  get released(): AbortSignal {
    return this.#release.signal;
  }

  now(): number {
    return this.repository.now();
  }

  redact(text: string): string {
    // Arguments that could not be stored cannot be recognised after a restart.
    if (this.args === undefined) return '';
    return scrub(withoutArguments(text, [this.args, this.#record.provider?.ref]));
  }

  progress(update: Partial<Progress>): void {
    safely(() => {
      const now = this.now();
      if (!this.#log.note(update, now, this.#record.local)) return;
      this.changes.wake();
      if (!this.released.aborted && this.#log.takeMilestone(now - this.#record.createdAt, now))
        this.repository.telemetry.emit('progress', this.#record, this.#progressAttributes());
    });
  }

  /** Asks the provider now if its last answer is older than this. Returns whether an answer is on its way. */
  checkIfStale(maxAgeMs: number): boolean {
    return this.#watch?.checkIfStale(maxAgeMs) ?? false;
  }

  /** Changes the record. Writes take turns, so that what this process knows never goes backwards. */
  change(update: RecordUpdate): Promise<JobRecord | undefined> {
    const writing = this.#writing.then(async () => {
      const record = await this.repository.change(slotOf(this.#record.id), (stored, now) =>
        stored.id === this.#record.id ? update(stored, now) : stored,
      );
      this.#saw(record);
      return record;
    });
    this.#writing = writing.catch(() => {});
    return writing;
  }

  /** Does the work, and resolves when its place is free for another job. */
  async work(): Promise<void> {
    const { job, telemetry } = this.repository;
    const resumed = this.#record.startedAt !== undefined;
    if (!resumed) {
      await this.#insist((record, now) =>
        now >= deadlineOf(record) ? ended(record, pastDeadline(record), now) : { ...record, startedAt: now },
      );
    }
    if (this.released.aborted) return;
    this.#log.begin(this.now());
    const unlist = telemetry.list(() => ({
      ...telemetry.attributes('progress', this.#record),
      ...this.#progressAttributes(),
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
    const redact = (text: string): string => this.redact(text);
    let ending: JobEnding;
    try {
      const progress = (update: Progress): void => this.progress(update);
      ending = success(await work.run(this.args, { id, tenant, signal, progress }), redact);
    } catch (error) {
      ending = failure(error, redact);
    }
    // Work that was told to stop may return half of a result.
    const cut =
      this.#record.cancelRequestedAt === undefined
        ? pastDeadline(this.#record)
        : { outcome: 'cancelled' as const };
    await this.#finish(signal.aborted ? cut : ending);
  }

  async #delegate(work: ProviderWork<unknown, unknown>, resumed: boolean): Promise<void> {
    const pendingAt = (): number => (resumed ? this.seenAt : this.now());
    let ref = this.#record.provider?.ref;
    if (!resumed) {
      const { id, tenant } = this.#record;
      try {
        ref = JSON.parse(
          JSON.stringify((await work.start(this.args, { id, tenant, signal: this.#stop.signal })) ?? null),
        );
      } catch (error) {
        return this.#finish(failure(error, (text) => this.redact(text)));
      }
      await this.#insist((record) => ({ ...record, provider: { ref } }));
    }
    const watch = new ProviderWatch(this, work, this.repository.job.pollIntervalMs, pendingAt(), () =>
      this.changes.wake(),
    );
    this.#watch = watch;
    const ending = await watch.follow(!resumed);
    if (ending) await this.#finish(ending);
    // Nobody will ask for this work again, unless another process has taken it over.
    const end = this.#record.ending;
    const abandoned = end && (end.at >= deadlineOf(this.#record) || !this.#record.provider);
    if (abandoned && end.outcome !== 'ok' && end.outcome !== 'error') await watch.stopWork(ref);
  }

  async #tend(): Promise<void> {
    const pause = new Sleeper();
    while (!this.released.aborted) {
      const left = deadlineOf(this.#record) - this.now();
      const every = this.#record.startedAt === undefined ? RENEW_MS : SYNC_MS;
      // The first round is short, since the job has seldom left the queue yet.
      const isYoung = this.now() - this.#record.createdAt < SYNC_MS;
      await pause.sleep(Math.min(isYoung ? SYNC_MS : every, left > 0 ? left : SYNC_MS), this.released);
      if (this.released.aborted) return;
      // A provider's watch keeps the deadline itself, since it checks one last time.
      if (this.now() >= deadlineOf(this.#record) && !this.#record.provider && !this.#finishing) {
        this.#abortAtDeadline();
        await this.#insist((record, now) =>
          record.provider ? record : ended(record, pastDeadline(record), now),
        );
      }
      await this.#own((record, now) => {
        const isCurrent =
          record.progress?.at === this.#log.latest?.at && now - record.seenAt < RENEW_MS - 100;
        return isCurrent ? record : { ...record };
      }).catch(warnOfStore);
    }
  }

  #finish(ending: JobEnding): Promise<void> {
    this.#finishing = true;
    const at = ending.at ?? this.now();
    return this.#insist((record, now) => ended(record, { ...ending, at }, now));
  }

  /** A update that only the owner of an unfinished job may take. It renews the lease. */
  #own(update: (record: JobRecord, now: number) => JobRecord): Promise<unknown> {
    return this.change((record, now) => {
      if (record.ending || record.owner.id !== this.#ownerId) return record;
      const next = update(record, now);
      return next === record ? record : { ...next, progress: this.#log.latest, seenAt: now };
    });
  }

  /** Tries until the store takes it: a result or a provider's reference exists nowhere else. */
  async #insist(update: (record: JobRecord, now: number) => JobRecord): Promise<void> {
    while (!this.released.aborted) {
      try {
        await this.#own(update);
        return;
      } catch (error) {
        warnOfStore(error);
        await new Sleeper().sleep(SYNC_MS);
      }
    }
  }

  #saw(record: JobRecord | undefined): void {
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
      this.#watch?.wake();
    }
    this.changes.wake();
  }

  #abortAtDeadline(): void {
    const message = `The job's deadline of ${inWords(this.#record.timeoutMs)} passed`;
    this.#stop.abort(new DOMException(message, 'TimeoutError'));
  }

  #progressAttributes(): Attributes {
    return this.#log.attributes(this.now(), (text) => this.redact(text));
  }
}

export function warnOfStore(error: unknown): void {
  warnOnce(
    'store',
    `the job store failed, and will be tried again: ${scrub(messageOf(error)) || 'no reason given'}`,
  );
}
