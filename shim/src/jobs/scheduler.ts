import { AsyncLocalStorage } from 'node:async_hooks';
import { timingSafeEqual } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { parseJson } from '../../../protocol/fields.js';
import { withinCall } from '../core/trace-context.js';
import { digest } from '../digest.js';
import { processWide } from '../process-wide.js';
import { warnOnce } from '../warn.js';
import type { Caller } from './caller.js';
import { newHandle, slotOf } from './handle.js';
import { livenessOf, thisProcess } from './owner.js';
import {
  adopted,
  cancelRequested,
  cleaned,
  deadlineOf,
  isOrphan,
  type JobRecord,
  LEASE_MS,
  RECORD_FORMAT,
} from './record.js';
import type { JobRepository, RecordUpdate } from './repository.js';
import type { JobStore } from './store.js';
import { Sleeper } from './timing.js';
import { warnOfStore, Worker } from './worker.js';

const SWEEP_MS = 5_000;

// Sweeps resume anyone's jobs, so they must not run in the context of the request that came first.
const outsideRequests = AsyncLocalStorage.snapshot();

export interface StartRequest {
  args: unknown;
  key: string | undefined;
  caller: Caller;
  traceparent: string | undefined;
}

export type Started = { record: JobRecord; isNew: boolean } | { refused: 'conflict' | 'full' };

function fitsJson(value: unknown): boolean {
  try {
    return isDeepStrictEqual(parseJson(JSON.stringify(value)), value);
  } catch {
    return false;
  }
}

const isFor = (record: JobRecord, id: string, tenant: string): boolean =>
  timingSafeEqual(Buffer.from(digest(record.id, record.tenant)), Buffer.from(digest(id, tenant)));

const isWaiting = (record: JobRecord, now: number): boolean =>
  !record.ending && record.startedAt === undefined && now < deadlineOf(record);

/** A record that its owner never renewed may be of a start whose caller was told that it failed. It waits to be asked for. */
const isWanted = (record: JobRecord): boolean => record.seenAt > record.createdAt;

/**
 * One kind of job in this process: its queue and its workers. Each method takes the caller's own registration,
 * so that a job runs with the closures of the request that started it.
 */
export class JobScheduler {
  readonly #workers = new Map<string, Worker>();
  readonly #queue = new Map<Worker, () => void>();
  readonly #starting = new Map<string, Promise<unknown>>();
  sweeps = true;
  #running = 0;
  #creating = 0;

  constructor(public newest: JobRepository) {
    outsideRequests(() => void this.#keepSweeping());
  }

  workerOf(id: string): Worker | undefined {
    const worker = this.#workers.get(id);
    return worker?.released.aborted ? undefined : worker;
  }

  isQueued(worker: Worker): boolean {
    return this.#queue.has(worker);
  }

  start(repository: JobRepository, start: StartRequest): Promise<Started> {
    const id = newHandle(start.key === undefined ? undefined : digest(start.caller.keyScope, start.key));
    const slot = slotOf(id);
    // Starts with one key take turns, so that each finds the first one's job with its worker.
    const starting = (this.#starting.get(slot) ?? Promise.resolve()).then(() =>
      this.#start(repository, id, start),
    );
    const turn = starting.catch(() => {});
    this.#starting.set(slot, turn);
    void turn.then(() => this.#starting.get(slot) === turn && this.#starting.delete(slot));
    return starting;
  }

  /** Another tenant's job looks like none. */
  async find(repository: JobRepository, id: string, tenant: string): Promise<JobRecord | undefined> {
    const record =
      this.workerOf(id)?.record ??
      (await this.#review(repository, slotOf(id), (found) => isFor(found, id, tenant)));
    return record && isFor(record, id, tenant) ? record : undefined;
  }

  async cancel(repository: JobRepository, id: string): Promise<JobRecord | undefined> {
    const update: RecordUpdate = (record, now) => (record.id === id ? cancelRequested(record, now) : record);
    const record = await (this.workerOf(id)?.change(update) ?? repository.change(slotOf(id), update));
    return record?.id === id ? record : undefined;
  }

  async #start(
    repository: JobRepository,
    id: string,
    { args, key, caller, traceparent }: StartRequest,
  ): Promise<Started> {
    const request = digest(args);
    const earlier = key === undefined ? undefined : await this.#review(repository, slotOf(id), () => true);
    const { maxRunning, maxQueued, timeoutMs, keepMs, work } = repository.job;
    if (!earlier && this.#workers.size + this.#creating >= maxRunning + maxQueued) return { refused: 'full' };

    const now = repository.now();
    const fresh: JobRecord = {
      format: RECORD_FORMAT,
      id,
      tenant: caller.tenant,
      request,
      local: 'local' in work,
      traceparent,
      createdAt: now,
      timeoutMs,
      keepMs,
      owner: thisProcess(),
      seenAt: now,
      ...(fitsJson(args) && { args }),
      expiresAt: now + timeoutMs + keepMs,
    };
    if (!earlier) this.#creating++;
    const record = earlier ?? (await repository.create(slotOf(id), fresh).finally(() => this.#creating--));
    if (record.request !== request || record.tenant !== caller.tenant) return { refused: 'conflict' };
    if (record.id === id) this.#employ(repository, record, args, now);
    return { record: this.workerOf(record.id)?.record ?? record, isNew: record.id === id };
  }

  /** Reads a record, and does what is overdue: cleans it away, or takes over from an owner that is gone. */
  async #review(
    repository: JobRepository,
    slot: string,
    mayTouch: (record: JobRecord) => boolean,
  ): Promise<JobRecord | undefined> {
    const self = thisProcess();
    let orphanedAt: number | undefined;
    const record = await repository.change(slot, (found, now) => {
      orphanedAt = undefined;
      if (!mayTouch(found) || this.workerOf(found.id)) return found;
      if (!isOrphan(found, livenessOf(found.owner), now)) return cleaned(found, now);
      orphanedAt = found.seenAt;
      return adopted(found, self, 'local' in repository.job.work, now);
    });
    if (record && !record.ending && orphanedAt !== undefined)
      this.#employ(repository, record, record.args, orphanedAt);
    return record;
  }

  #employ(repository: JobRepository, record: JobRecord, args: unknown, seenAt: number): void {
    const worker = new Worker(repository, record, args, seenAt);
    this.#workers.set(record.id, worker);
    void (async () => {
      // Work that a provider already has cannot be made to queue.
      const mustQueue = record.startedAt === undefined && this.#running >= repository.job.maxRunning;
      if (!mustQueue) this.#running++;
      if (!mustQueue || (await this.#turn(worker))) {
        await withinCall(record, () => worker.work());
        this.#running--;
        const [next] = this.#queue.values();
        if (this.#running < repository.job.maxRunning) next?.();
      }
      if (this.#workers.get(record.id) === worker) this.#workers.delete(record.id);
    })();
  }

  /** Resolves `true` with a place taken, or `false` if the job ended in the queue. */
  #turn(worker: Worker): Promise<boolean> {
    return new Promise((resolve) => {
      const take = (): void => {
        this.#queue.delete(worker);
        this.#running++;
        resolve(true);
      };
      this.#queue.set(worker, take);
      worker.released.addEventListener('abort', () => {
        if (this.#queue.delete(worker)) resolve(false);
      });
    });
  }

  async #keepSweeping(): Promise<void> {
    const pause = new Sleeper();
    // The first sweep looks a lease ahead, at every unfinished job: after a restart their owner is already gone.
    for (let ahead = LEASE_MS, wait = 0; this.sweeps; wait = SWEEP_MS) {
      await pause.sleep(wait);
      const repository = this.newest;
      // A process that a client starts only to ask its version is killed at once, and must begin no work.
      const mayTouch = (record: JobRecord): boolean =>
        !isWaiting(record, repository.now()) || (ahead === 0 && isWanted(record));
      try {
        for (const slot of await repository.due(repository.now() + ahead))
          await this.#review(repository, slot, mayTouch).catch(warnOfStore);
        ahead = 0;
      } catch (error) {
        warnOfStore(error);
      }
    }
  }
}

const MAX_STORES = 16;
const schedulers = processWide('schedulers', () => new Map<string, Map<JobStore, JobScheduler>>());

export function schedulerFor(repository: JobRepository): JobScheduler {
  const ofKind = schedulers.get(repository.kind) ?? new Map<JobStore, JobScheduler>();
  const scheduler = ofKind.get(repository.store) ?? new JobScheduler(repository);
  scheduler.newest = repository;
  ofKind.delete(repository.store);
  schedulers.set(repository.kind, ofKind.set(repository.store, scheduler));
  for (const [store, oldest] of [...ofKind].slice(0, -MAX_STORES)) {
    oldest.sweeps = false;
    ofKind.delete(store);
    warnOnce(
      'stores',
      `the job "${repository.job.name}" keeps getting a new store, so maxRunning cannot hold. Make its store once`,
    );
  }
  return scheduler;
}
