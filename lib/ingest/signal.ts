import type { Outcome } from '../../shim/src/conventions';
import type { JobEventRow } from '../db/job-schema';
import type { circuitChanges, InstanceRow, SpanRow } from '../db/schema';

export interface ServerName {
  name: string;
  environment: string;
}

/** The server that a span came from, and what the span says about it. */
export interface Origin extends ServerName {
  version: string | null;
  synthetic: boolean;
  at: number;
}

export type SpanFacts = Omit<SpanRow, 'day' | 'serverId' | 'seriesId'>;

export interface Subject {
  kind: 'tool' | 'method' | 'job';
  name: string;
  /** The server vouches that the tool exists. */
  registered: boolean;
  /** The span states the limit in force, or that there is none. */
  declares: boolean;
}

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
}

/** What one span means to Tailwatch. */
export type Signal =
  | { type: 'request'; origin: Origin; subject: Subject; span: SpanFacts; job?: JobReport }
  | { type: 'job'; origin: Origin; job: JobReport }
  /** A caller's span or a follow-up: it counts only through the request that it is about. */
  | { type: 'partner'; span: SpanFacts }
  | { type: 'heartbeat'; origin: Origin; beat: Omit<InstanceRow, 'serverId'> }
  | { type: 'circuit'; origin: Origin; change: Omit<typeof circuitChanges.$inferSelect, 'serverId'> };

export interface Batch {
  signals: Signal[];
  /** Spans that are not about MCP. */
  ignored: number;
  /** One reason for each span that was refused. */
  rejections: string[];
}
