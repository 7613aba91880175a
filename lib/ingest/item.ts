import type { ServerName } from '../model/names';
import type { sources } from '../store/db/schema';
import type { circuitChanges, InstanceRow } from '../store/db/instance-schema';
import type { SpanRow } from '../store/db/span-schema';
import type { DeclaredLimit, LimitChangeRow } from '../store/db/tuning-schema';
import type { JobReport } from '../store/jobs/fold';

export type SourceRow = typeof sources.$inferSelect;

/** The server that a span came from, and what the span says about it. */
export interface Origin extends ServerName {
  version: string | null;
  synthetic: boolean;
  /** The span comes from a caller of the server, not from the server itself. */
  byCaller: boolean;
  at: number;
  /** Set if the server's own clock is behind. `at` has been corrected for that. */
  clockBehindMs?: number;
}

export interface Subject {
  kind: 'tool' | 'method' | 'job';
  name: string;
  /** The server confirms that the tool exists. */
  registered: boolean;
  /** Set if the span states the limit in force, or that there is none. */
  declared?: { budgetMs: number | null; auto: boolean };
}

export type Heartbeat = Omit<InstanceRow, 'serverId' | 'callsReceived' | 'firstAt' | 'probeCalls'>;

/** What Tailwatch takes from one span. A span row gets its day, ids and marks when it is stored. */
export type IngestItem = {
  /** A lost call or job has no sender, since Tailwatch finds it itself. */ source?: SourceRow;
} & (
  | {
      type: 'request';
      origin: Origin;
      subject: Subject;
      span: SpanRow;
      job?: JobReport;
      /** Set if the span's limit, or its lack of one, is what its sender gives this tool's calls. */
      guarding?: Pick<DeclaredLimit, 'guard' | 'minMs' | 'maxMs'>;
      duplicate?: SpanRow;
      /** Nothing would tie it to the shim's span of the same call. */
      isUnlinked?: boolean;
    }
  | { type: 'job'; origin: Origin; job: JobReport }
  /** A follow-up counts only through the request that it is about. */
  | { type: 'follow_up'; span: SpanRow }
  /** A probe's tool call, which its instance has counted among its calls. */
  | { type: 'probe'; origin: Origin; instance: string }
  | { type: 'heartbeat'; origin: Origin; beat: Heartbeat }
  | { type: 'circuit'; origin: Origin; change: Omit<typeof circuitChanges.$inferSelect, 'serverId'> }
  | { type: 'limit'; origin: Origin; change: Omit<LimitChangeRow, 'serverId'> }
);

export interface Batch {
  items: IngestItem[];
  sources: SourceRow[];
  /** One reason for each span that was refused. */
  rejections: string[];
}
