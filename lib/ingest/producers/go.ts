import { KIND, type OtlpSpan } from '../otlp/span';
import { type FailureFacts, STOPPED } from './dialect';

/** Reads the errors with which a Go context ends. Only a caller's deadline is known to be the call's, and not some query's. */
export function contextFailure({ kind, statusMessage }: OtlpSpan): FailureFacts | undefined {
  if (statusMessage.endsWith('context canceled')) return STOPPED;
  return kind === KIND.client && statusMessage.endsWith('context deadline exceeded')
    ? { type: 'timeout' }
    : undefined;
}
