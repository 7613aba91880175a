export type { Outcome } from '../../protocol/conventions.js';
export type { BreakerOptions, FinishedCall, InstrumentOptions, ToolOptions } from './options.js';
export type { Progress } from './progress-channel.js';
export { flush } from './registry.js';
export { toToolError, type ToolErrorResult } from './replies.js';
export { instrument } from './sdk/instrument.js';
export { reporter, type Reporter } from './sdk/reporter.js';
export type { AuthInfo } from './jobs/caller.js';
export type { DeclaredJob } from './jobs/declared.js';
export type { JobContext, JobDefinition, ProviderStatus, RunContext } from './jobs/definition.js';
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
export type { ClientOptions } from './client/options.js';
export type { AutoMs } from './tuning/setting.js';
