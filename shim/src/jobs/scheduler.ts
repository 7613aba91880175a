import { timingSafeEqual } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { parseJson } from '../../../protocol/fields.js';
import { getOrCreate } from '../collections.js';
import { withinCall } from '../core/trace-context.js';
import { digest } from '../digest.js';
import { outsideRequests, processWide } from '../process-wide.js';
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
import { sleep } from './timing.js';
import { warnOfStore, Worker } from './worker.js';

const SWEEP_MS = 5_000;

interface StartRequest {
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

/**
 * A job whose lease was never renewed may come from a start that failed, so it is resumed only if a caller asks for
 * it.
 */
const wasRenewed = (record: JobRecord): boolean => record.seenAt > record.createdAt;

/**
 * The queue and workers of one kind of job in this process. Each method takes the caller's own `JobRepository`, so
 * that a job runs with the closures of the request that started it.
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

  start(jobs: JobRepository, asked: StartRequest): Promise<Started> {
    const id = newHandle(asked.key === undefined ? undefined : digest(asked.caller.keyScope, asked.key));
    const slot = slotOf(id);
    // Starts with the same key run in turn, so that each finds the first one's job and worker.
    const starting = (this.#starting.get(slot) ?? Promise.resolve()).then(() => this.#start(jobs, id, asked));
    const turn = starting.catch(() => {});
    this.#starting.set(slot, turn);
    void turn.then(() => this.#starting.get(slot) === turn && this.#starting.delete(slot));
    return starting;
  }

  /** Another tenant's job is not found. */
  async find(jobs: JobRepository, id: string, tenant: string): Promise<JobRecord | undefined> {
    const record =
      this.workerOf(id)?.record ?? (await this.#load(jobs, slotOf(id), (found) => isFor(found, id, tenant)));
    return record && isFor(record, id, tenant) ? record : undefined;
  }

  async cancel(jobs: JobRepository, id: string): Promise<JobRecord | undefined> {
    const update: RecordUpdate = (record, now) => (record.id === id ? cancelRequested(record, now) : record);
    const record = await (this.workerOf(id)?.change(update) ?? jobs.change(slotOf(id), update));
    return record?.id === id ? record : undefined;
  }

  async #start(
    jobs: JobRepository,
    id: string,
    { args, key, caller, traceparent }: StartRequest,
  ): Promise<Started> {
    const request = digest(args);
    const earlier = key === undefined ? undefined : await this.#load(jobs, slotOf(id), () => true);
    const { maxRunning, maxQueued, timeoutMs, keepMs, work } = jobs.job;
    if (!earlier && this.#workers.size + this.#creating >= maxRunning + maxQueued) return { refused: 'full' };

    const now = jobs.now();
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
    const record = earlier ?? (await jobs.create(slotOf(id), fresh).finally(() => this.#creating--));
    if (record.request !== request || record.tenant !== caller.tenant) return { refused: 'conflict' };
    if (record.id === id) this.#startWorker(jobs, record, args, now);
    return { record: this.workerOf(record.id)?.record ?? record, isNew: record.id === id };
  }

  /** Reads a record. It also cleans it away if it has expired, and takes it over if its owner is gone. */
  async #load(
    jobs: JobRepository,
    slot: string,
    mayTouch: (record: JobRecord) => boolean,
  ): Promise<JobRecord | undefined> {
    const self = thisProcess();
    let orphanedAt: number | undefined;
    const record = await jobs.change(slot, (found, now) => {
      orphanedAt = undefined;
      if (!mayTouch(found) || this.workerOf(found.id)) return found;
      if (!isOrphan(found, livenessOf(found.owner), now)) return cleaned(found, now);
      orphanedAt = found.seenAt;
      return adopted(found, self, 'local' in jobs.job.work, now);
    });
    if (record && !record.ending && orphanedAt !== undefined)
      this.#startWorker(jobs, record, record.args, orphanedAt);
    return record;
  }

  #startWorker(jobs: JobRepository, record: JobRecord, args: unknown, seenAt: number): void {
    const worker = new Worker(jobs, record, args, seenAt);
    this.#workers.set(record.id, worker);
    void (async () => {
      // Work that a provider already has cannot be made to queue.
      const mustQueue = record.startedAt === undefined && this.#running >= jobs.job.maxRunning;
      if (!mustQueue) this.#running++;
      if (!mustQueue || (await this.#waitForPlace(worker))) {
        await withinCall(record, () => worker.work());
        this.#running--;
        const [next] = this.#queue.values();
        if (this.#running < jobs.job.maxRunning) next?.();
      }
      if (this.#workers.get(record.id) === worker) this.#workers.delete(record.id);
    })();
  }

  /** Resolves `true` with a place taken, or `false` if the job ended in the queue. */
  #waitForPlace(worker: Worker): Promise<boolean> {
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
    // The first sweep looks one lease ahead, and so at every unfinished job, whose owner is gone after a restart.
    for (let ahead = LEASE_MS, wait = 0; this.sweeps; wait = SWEEP_MS) {
      await sleep(wait);
      const jobs = this.newest;
      // A client may start a process only to ask its version and then kill it, so the first sweep begins no work.
      const mayTouch = (record: JobRecord): boolean =>
        !isWaiting(record, jobs.now()) || (ahead === 0 && wasRenewed(record));
      try {
        for (const slot of await jobs.due(jobs.now() + ahead))
          await this.#load(jobs, slot, mayTouch).catch(warnOfStore);
        ahead = 0;
      } catch (error) {
        warnOfStore(error);
      }
    }
  }
}

const MAX_STORES = 16;
const schedulers = processWide('schedulers', () => new Map<string, Map<JobStore, JobScheduler>>());

export function schedulerFor(jobs: JobRepository): JobScheduler {
  const ofKind = getOrCreate(schedulers, jobs.kind, () => new Map());
  const scheduler = ofKind.get(jobs.store) ?? new JobScheduler(jobs);
  scheduler.newest = jobs;
  ofKind.delete(jobs.store);
  ofKind.set(jobs.store, scheduler);
  for (const [store, oldest] of [...ofKind].slice(0, -MAX_STORES)) {
    oldest.sweeps = false;
    ofKind.delete(store);
    warnOnce(
      'stores',
      `the job "${jobs.job.name}" keeps getting a new store, so maxRunning cannot hold. Make its store once`,
    );
  }
  return scheduler;
}
