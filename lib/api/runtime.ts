import type { AsyncLocalStorage } from 'node:async_hooks';
import type { AlertSetup } from '../alerts/settings/setup';
import type { RunProbe } from '../ingest/probes/probe-process';
import type { Ingest } from '../ingest/queue';
import type { Sessions } from '../store/access/sessions';
import type { Database } from '../store/db/database';
import type { Lane } from '../store/db/turns';
import type { OverrideFeed } from '../store/overrides/feed';
import type { FreeBytes } from '../views/status/describe-disk';
import type { GrpcState } from '../views/status/describe-status';
import type { SharedAnswers } from './live/shared-answers';
import type { Watchers } from './live/watchers';

/** What the command sets up once for all pages and routes. */
export interface Runtime extends Pick<Database, 'db' | 'dbIn' | 'slowDb' | 'ping'> {
  /** Where the data lives, in words. */
  storage: string;
  freeBytes: FreeBytes;
  grpc: GrpcState;
  ingest: Ingest;
  alerting: AlertSetup;
  runProbe: RunProbe;
  /** When this process last evaluated the alert rules. */
  evaluatedAt: () => number;
  /** The address of a trace in the user's own tracing system, with `{traceId}` in it. */
  traceLink: string | undefined;
  /** Makes this process see a change of tokens at once. The others do within a second. */
  refreshTokens: () => Promise<void>;
  /** The overrides in force, for the processes that wait to hear of them. */
  overrides: OverrideFeed;
  /** Absent while sign-in is off. */
  sessions: Sessions | undefined;
  /** How many requests are waiting for the database. */
  pendingRequests: Record<Lane, number>;
  /** Tells a page or an MCP tool when its reader has left. */
  readerSignal: AsyncLocalStorage<AbortSignal>;
  /** The answers that readers share, and that open pages watch. */
  answers: SharedAnswers;
  watchers: Watchers;
  now: () => number;
  report: (error: unknown) => void;
}

// Next's pages have their own copy of each module, and share only globalThis with the command.
const KEY = Symbol.for('tailwatch.runtime');
const holder = globalThis as { [KEY]?: Runtime };

export function provideRuntime(value: Runtime): void {
  holder[KEY] = value;
}

export function runtime(): Runtime {
  const value = holder[KEY];
  if (!value) throw new Error('Start Tailwatch with `npm start` or `tailwatch`, not with `next`');
  return value;
}
