import type { ProgressChannel } from '../core/progress-channel.js';
import type { JobRecord } from './record.js';
import type { JobRepository } from './repository.js';
import type { JobScheduler } from './scheduler.js';
import { sleep, within } from './timing.js';
import type { Worker } from './worker.js';

// A job can report thousands of times a second.
const MIN_REPORT_GAP_MS = 100;

export interface WaitOptions {
  holdMs: number;
  intervalMs: number;
  /** Fires when the caller has gone. It ends the wait, never the job. */
  signal: AbortSignal;
  channel: Pick<ProgressChannel, 'report'>;
  /** Ends the wait before the job has ended. */
  isEnough?: (record: JobRecord) => boolean;
}

/** Gives a job that this process owns a moment to reach some point, and returns its record either way. */
export async function waitBriefly(
  worker: Worker,
  ms: number,
  reached: (record: JobRecord) => boolean,
): Promise<JobRecord> {
  const until = performance.now() + ms;
  while (!worker.released.aborted && !reached(worker.record) && performance.now() < until)
    await worker.changes.sleep(until - performance.now());
  return worker.record;
}

/** Holds until the job ends or the time is up, and passes its progress on. */
export async function waitFor(
  scheduler: JobScheduler,
  jobs: JobRepository,
  first: JobRecord,
  hold: WaitOptions,
): Promise<JobRecord> {
  const { intervalMs, signal, channel } = hold;
  const until = performance.now() + hold.holdMs;
  const left = (): number => until - performance.now();
  let record = first;
  let told: { at: number; progress: JobRecord['progress'] } | undefined;

  while (!record.ending && !hold.isEnough?.(record) && left() > 0 && !signal.aborted) {
    if (!told || told.progress?.at !== record.progress?.at || performance.now() - told.at >= intervalMs) {
      told = { at: performance.now(), progress: record.progress };
      const message = record.startedAt === undefined ? 'queued' : 'running';
      void channel.report(record.progress ?? { progress: 0, message });
    }
    const worker = scheduler.workerOf(record.id);
    worker?.checkIfStale(intervalMs * 0.9);
    const pause = Math.min(intervalMs, left());
    if (!worker) await sleep(pause, signal);
    else {
      await sleep(Math.min(MIN_REPORT_GAP_MS, pause), worker.released);
      const isQuiet = worker.record.progress?.at === record.progress?.at && !worker.released.aborted;
      if (isQuiet) await worker.changes.sleep(Math.min(pause - MIN_REPORT_GAP_MS, left()), signal);
    }
    // If the store is slow or down, the wait goes on with the last record.
    const reading = scheduler.find(jobs, record.id, record.tenant).catch(() => undefined);
    record =
      (worker?.record.ending && worker.record) ||
      (await within(Math.max(left(), MIN_REPORT_GAP_MS), reading)) ||
      record;
  }
  return record;
}
