import { digest } from '../digest.js';
import { safely } from '../warn.js';
import type { Job } from './definition.js';
import { dueAtOf, type JobRecord, RECORD_FORMAT } from './record.js';
import type { JobStore } from './store.js';
import type { JobTelemetry } from './telemetry.js';
import { withTimeout } from './timing.js';

const STORE_TIMEOUT_MS = 10_000;

/** Returns the record itself to change nothing, and `null` to remove it. */
export type RecordUpdate<Next = JobRecord | null> = (record: JobRecord, now: number) => Next;

function parse(text: string): JobRecord {
  let record: JobRecord;
  try {
    record = JSON.parse(text) as JobRecord;
  } catch {
    // The parser's own message would quote the record.
    throw new Error("a job's record is damaged");
  }
  if (record.format !== RECORD_FORMAT) throw new Error('a job was stored by a newer tailwatch-mcp');
  return record;
}

/** Reads and writes the records of one `registerJob`. Every change is made here, and so is reported exactly once. */
export class JobRepository {
  readonly kind: string;

  constructor(
    server: string,
    readonly job: Job,
    readonly store: JobStore,
    readonly telemetry: JobTelemetry,
    readonly now: () => number,
  ) {
    const readable = `${server.replace(/[^\w-]/g, '_').slice(0, 40)}-${job.name}`.toLowerCase();
    this.kind = `${readable}-${digest(server, job.name).slice(0, 8)}`;
  }

  due(time: number): Promise<string[]> {
    return this.store.due(this.kind, time);
  }

  /** Returns the record that is in the slot afterwards, which is another's if the slot was taken. */
  async create(slot: string, record: JobRecord): Promise<JobRecord> {
    for (;;) {
      if (await this.#swap(slot, undefined, record)) {
        safely(() => this.telemetry.changed(undefined, record));
        return record;
      }
      const existing = await this.change(slot, (found) => found);
      if (existing) return existing;
    }
  }

  async change(slot: string, update: RecordUpdate): Promise<JobRecord | undefined> {
    for (;;) {
      const entry = await withTimeout(STORE_TIMEOUT_MS, 'The job store', () =>
        this.store.read(this.kind, slot),
      );
      if (!entry) return undefined;
      const before = parse(entry.text);
      const after = update(before, this.now()) ?? undefined;
      if (after === before) return before;
      if (await this.#swap(slot, entry.version, after)) {
        if (after) safely(() => this.telemetry.changed(before, after));
        return after;
      }
    }
  }

  #swap(slot: string, version: string | undefined, record: JobRecord | undefined): Promise<boolean> {
    const next = record && { text: JSON.stringify(record), dueAt: dueAtOf(record) };
    return withTimeout(STORE_TIMEOUT_MS, 'The job store', () =>
      this.store.swap(this.kind, slot, version, next),
    );
  }
}
