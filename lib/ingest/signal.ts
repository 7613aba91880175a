import type { Outcome } from '../../shim/src/conventions';
import type { JobEventRow } from '../db/job-schema';
import type { circuitChanges, InstanceRow, SpanRow } from '../db/schema';
import type { LimitChangeRow } from '../db/tuning-schema';
import type { SourceRow } from './sources';

export interface ServerName {
  name: string;
  environment: string;
}

/** The server that a span came from, and what the span says about it. */
export interface Origin extends ServerName {
  version: string | null;
  synthetic: boolean;
  /** It is a caller that speaks of the server. */
  byCaller: boolean;
  at: number;
}

export interface Subject {
  kind: 'tool' | 'method' | 'job';
  name: string;
  /** The server vouches that the tool exists. */
  registered: boolean;
  /** Set if the span states the limit in force, or that there is none. */
  declared?: { budgetMs: number | null; auto: boolean };
}

export type Heartbeat = Omit<InstanceRow, 'serverId' | 'callsReceived' | 'firstAt'>;

/** What one span says of a job: a line of its timeline, and how the job stood then. */
export interface JobReport {
  name: string;
  line: Omit<JobEventRow, 'serverId'>;
  /** The job is behind hand-written tools, so only their replies tell of it. */
  declared: boolean;
  ageMs: number | null;
  queuedMs: number | null;
  durationMs: number | null;
  outcome: Outcome | null;
  endUnseen: boolean;
  error: string | null;
  progressAgeMs: number | null;
  longestGapMs: number | null;
  limitMs: number | null;
  holdMs: number | null;
  pollIntervalMs: number | null;
  auto: boolean;
}

/** What one span means to Tailwatch. A row gets its day, its ids and its marks when it is stored. */
export type Signal = { /** Absent from a loss, which is Tailwatch's own finding. */ source?: SourceRow } & (
  | { type: 'request'; origin: Origin; subject: Subject; span: SpanRow; job?: JobReport }
  | { type: 'job'; origin: Origin; job: JobReport }
  /** It counts only through the request that it is about. */
  | { type: 'follow_up'; span: SpanRow }
  | { type: 'heartbeat'; origin: Origin; beat: Heartbeat }
  | { type: 'circuit'; origin: Origin; change: Omit<typeof circuitChanges.$inferSelect, 'serverId'> }
  | { type: 'limit'; origin: Origin; change: Omit<LimitChangeRow, 'serverId'> }
);

export interface Batch {
  signals: Signal[];
  sources: SourceRow[];
  /** One reason for each span that was refused. */
  rejections: string[];
}
