import { field, textField } from '../../../protocol/fields.js';
import { type CalledTool, type CallEnding, endingOfFailure } from '../core/ending.js';
import { messageOf, upstreamOf } from '../core/upstream.js';

/** A request that got no reply, for a reason that a seam has already read. */
export class Ended extends Error {
  constructor(readonly ending: CallEnding) {
    super(ending.summary ?? (ending.outcome === 'lost' ? 'Connection closed' : ending.outcome));
  }
}

/** Reads what an SDK's client threw. */
export function endingOfThrow(
  error: unknown,
  signal: AbortSignal | undefined,
  closedByCaller: boolean,
  { tool, listing }: CalledTool = {},
): CallEnding {
  const code = field(error, 'code');
  const isRpcError = typeof code === 'number' && code < 0;
  const ending =
    error instanceof Ended
      ? error.ending
      : endingOfFailure(
          {
            side: 'client',
            code,
            // SDK 2 names its own errors in `code`.
            type: textField(error, 'code') ?? textField(error, 'name'),
            message: messageOf(error),
            aborted:
              !!signal?.aborted && (field(signal.reason, 'name') === 'TimeoutError' ? 'timeout' : 'cancel'),
          },
          { error, upstream: upstreamOf(error) },
          // What was listed explains only an answer, and not a failure to get one.
          { tool, listing: isRpcError ? listing : undefined },
        );
  if (ending.outcome === 'lost' && closedByCaller) return { outcome: 'cancelled' };
  return ending.outcome === 'caller_error' && isRpcError ? { ...ending, rpcCode: code } : ending;
}
