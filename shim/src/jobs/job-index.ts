/** Finds out whose jobs a store holds. A store has no index by tenant, so each record is read once and summed up here. */
import { getOrCreate } from '../collections.js';
import { processWide } from '../process-wide.js';
import { storeFailed } from './actions.js';
import { type JobRecord, TOMBSTONE_MS } from './record.js';
import type { JobRepository } from './repository.js';
import type { JobStore } from './store.js';
import { withTimeout } from './timing.js';
import { warnOfStore } from './worker.js';

// Every job is due by then, and a store can still make a date of it.
const END_OF_TIME = Date.UTC(9999, 0);
const READS_AT_ONCE = 8;
const LISTING_TIMEOUT_MS = 30_000;

export type JobSummary = Pick<JobRecord, 'id' | 'tenant' | 'createdAt' | 'expiresAt'>;

/** An unfinished job's expiry is not known yet. */
export const summaryOf = ({ id, tenant, createdAt, expiresAt, ending }: JobRecord): JobSummary => ({
  id,
  tenant,
  createdAt,
  expiresAt: ending ? expiresAt : Infinity,
});

type Index = Map<string, JobSummary>;
const indexes = processWide('job indexes', () => new WeakMap<JobStore, Map<string, Index>>());

/** A slot can change only until its job ends, and again once it is free for another job with the same key. */
const isSettled = ({ expiresAt }: JobSummary, now: number): boolean =>
  expiresAt < Infinity && now < expiresAt + TOMBSTONE_MS;

export async function summariesOf(jobs: JobRepository): Promise<JobSummary[]> {
  const ofStore = getOrCreate(indexes, jobs.store, () => new Map());
  const known = ofStore.get(jobs.kind);
  const slots = await withTimeout(LISTING_TIMEOUT_MS, 'The job store', () => jobs.due(END_OF_TIME)).catch(
    storeFailed,
  );
  const index: Index = new Map();
  const unread = slots.values();
  const readOn = async (): Promise<void> => {
    for (const slot of unread) {
      const summary = known?.get(slot);
      if (summary && isSettled(summary, jobs.now())) index.set(slot, summary);
      else {
        // One damaged record must not hide everyone's jobs.
        const record = await jobs.change(slot, (found) => found).catch(warnOfStore);
        if (record) index.set(slot, summaryOf(record));
      }
    }
  };
  await Promise.all(Array.from({ length: READS_AT_ONCE }, readOn));
  ofStore.set(jobs.kind, index);
  return [...index.values()];
}
