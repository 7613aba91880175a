/** A job as it is stored, and every step that it can take. */
import type { JobState } from '../../../protocol/conventions.js';
import type { Progress } from '../core/progress-channel.js';
import type { Liveness, Owner } from './owner.js';

export const RECORD_FORMAT = 1;
/** How long a job stays with its owner. The owner renews the lease after a third of this. */
export const LEASE_MS = 15_000;
/** How long an id still answers `expired`, and a key still leads to it. */
export const TOMBSTONE_MS = 7 * 86_400_000;

interface JobError {
  code: string;
  /** What a model is told. */
  message: string;
  /** The upstream's HTTP status. */
  status?: number;
}

export type JobEnding = {
  at?: number;
  /** The job ended at an unknown time, while no process was checking on it. */ unseen?: boolean;
} & (
  | { outcome: 'ok'; result: unknown }
  | { outcome: 'cancelled' }
  | {
      outcome: 'error' | 'timeout' | 'lost';
      error: JobError;
      /** The error as it is exported. */ report?: string;
    }
);

export interface JobRecord {
  format: number;
  id: string;
  tenant: string;
  /** A digest of the arguments. */
  request: string;
  local: boolean;
  /** The trace context of the call that started the job. */
  traceparent?: string;
  createdAt: number;
  timeoutMs: number;
  keepMs: number;
  owner: Owner;
  /** When the owner last wrote. */
  seenAt: number;
  /** The arguments are kept until the job ends, if JSON can hold them exactly. */
  args?: unknown;
  startedAt?: number;
  /** Present once the provider has the work. */
  provider?: { ref?: unknown };
  progress?: Progress & { at: number };
  cancelRequestedAt?: number;
  ending?: JobEnding & { at: number };
  expiresAt: number;
  /** The result is gone. */
  cleaned?: boolean;
}

export const deadlineOf = (record: JobRecord): number => record.createdAt + record.timeoutMs;

export function stateOf(record: JobRecord, now: number): JobState {
  const { ending } = record;
  if (!ending) return record.cancelRequestedAt === undefined ? 'pending' : 'cancel_requested';
  if (record.cleaned || now >= record.expiresAt) return 'expired';
  if (ending.outcome === 'ok') return 'ready';
  return ending.outcome === 'cancelled' ? 'cancelled' : 'failed';
}

/** When some process should next look at the record, if nobody asks for it. */
export function dueAtOf(record: JobRecord): number {
  if (!record.ending) return record.seenAt + LEASE_MS;
  return record.expiresAt + (record.cleaned ? TOMBSTONE_MS : 0);
}

/** Only the first ending counts. */
export function ended(record: JobRecord, ending: JobEnding, now: number): JobRecord {
  if (record.ending) return record;
  const at = Math.max(record.createdAt, ending.at ?? now);
  return { ...record, args: undefined, ending: { ...ending, at }, expiresAt: now + record.keepMs };
}

export function cancelRequested(record: JobRecord, now: number): JobRecord {
  if (record.ending || record.cancelRequestedAt !== undefined) return record;
  const requested = { ...record, cancelRequestedAt: now };
  return record.startedAt === undefined ? ended(requested, { outcome: 'cancelled' }, now) : requested;
}

/** Returns `null` once not even the id is worth keeping. */
export function cleaned(record: JobRecord, now: number): JobRecord | null {
  if (!record.ending || now < dueAtOf(record)) return record;
  if (now >= record.expiresAt + TOMBSTONE_MS) return null;
  const { at, unseen, outcome } = record.ending;
  const ending = { at, unseen, outcome, result: null, error: { code: 'expired', message: '' } };
  return { ...record, provider: undefined, progress: undefined, ending, cleaned: true };
}

export function isOrphan(record: JobRecord, owner: Liveness, now: number): boolean {
  if (record.ending) return false;
  if (owner === 'dead') return true;
  // Local work can block its process for longer than a lease, and nobody else could finish it.
  const busy = owner === 'alive' && record.local && record.startedAt !== undefined;
  return now >= Math.max(record.seenAt, busy ? deadlineOf(record) : 0) + LEASE_MS;
}

function interruption(record: JobRecord): string {
  if (record.startedAt === undefined)
    return 'The server stopped before the job began. It is safe to start it again.';
  return record.local
    ? 'The server stopped while the job was running, and it was not run again. Some of its work may have taken effect, so check before starting it again.'
    : 'The server stopped while it was handing the job to its provider, which may have taken it. Check before starting it again.';
}

/** Takes over an orphan, or ends it if going on could run its work twice. */
export function adopted(record: JobRecord, owner: Owner, local: boolean, now: number): JobRecord {
  const resumable = record.startedAt === undefined ? 'args' in record : !!record.provider && !local;
  if (resumable) return { ...record, owner, local, seenAt: now };
  const at = record.seenAt;
  if (record.cancelRequestedAt !== undefined && record.local)
    return ended(record, { outcome: 'cancelled', at: Math.max(at, record.cancelRequestedAt) }, now);
  const error = { code: 'interrupted', message: interruption(record) };
  return ended(record, { outcome: 'lost', at, error }, now);
}
