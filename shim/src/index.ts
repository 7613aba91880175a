export type { Outcome } from '../../protocol/conventions.js';
export type {
  BreakerOptions,
  ControlOptions,
  FinishedCall,
  InstrumentOptions,
  ToolOptions,
} from './core/options.js';
export type { Progress } from './core/progress-channel.js';
export { flush } from './core/registry.js';
export { toToolError, type ToolErrorResult } from './core/replies.js';
export { instrument, type JobDeadlines } from './server/instrument.js';
export { reporter, type Reporter } from './server/reporter.js';
export type { DeclaredJob } from './core/declared-jobs.js';
export type { AuthInfo, JobContext, JobDefinition, ProviderStatus, RunContext } from './jobs/definition.js';
export { postgresJobStore } from './jobs/postgres-store.js';
export { registerJob } from './jobs/register.js';
export type { JobStore } from './jobs/store.js';
export {
  type Availability,
  availability,
  isUnavailable,
  onAvailability,
  type UnavailableResult,
} from './client/availability.js';
export { instrumentClient } from './client/instrument-client.js';
export { type GuardedFetch, instrumentFetch } from './client/seams/instrument-fetch.js';
export { instrumentTransport } from './client/seams/instrument-transport.js';
export type { ClientOptions } from './client/options.js';
export type { AutoMs } from './core/auto-ms.js';
