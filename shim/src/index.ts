export type { Outcome } from './conventions.js';
export type { BreakerOptions, FinishedCall, InstrumentOptions, ToolOptions } from './options.js';
export type { Progress } from './progress-channel.js';
export { flush } from './registry.js';
export { toToolError, type ToolErrorResult } from './replies.js';
export { instrument } from './sdk/instrument.js';
export { reporter, type Reporter } from './sdk/reporter.js';
