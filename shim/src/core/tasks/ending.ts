/** Reads the end of a task as the end of a call, so that both have the same outcomes and mean the same to a breaker. */
import { field } from '../../../../protocol/fields.js';
import { type CallEnding, endingOfRelayed } from '../ending.js';
import type { TaskSnapshot } from '../task-protocol.js';
import type { Listing } from '../tool-list.js';
import { upstreamLabel, upstreamOf } from '../upstream.js';

type FinalTask = Pick<TaskSnapshot, 'status' | 'statusMessage' | 'result' | 'error'>;

/** A `failed` task is like an exception, and a `completed` one with an `isError` result like a call that returns one. */
export function endingOfTask(
  { status, statusMessage, result, error }: FinalTask,
  { faultIn, hasBadArguments }: Listing = {},
): CallEnding {
  if (status === 'cancelled') return { outcome: 'cancelled' };
  if (status === 'completed')
    return result ? endingOfRelayed({ result }, { listing: { faultIn } }) : { outcome: 'ok' };
  if (error) return endingOfRelayed({ error });
  const read = field(result, 'isError') === true ? endingOfRelayed({ result }) : undefined;
  if (read && read.outcome !== 'error') return read;
  const upstream = read?.upstream ?? upstreamOf(statusMessage);
  // FastMCP starts a task whatever its arguments, and the tool's function then refuses them.
  if (hasBadArguments && !upstreamLabel(upstream)) return { outcome: 'caller_error', cause: 'bad_arguments' };
  // To a client's breaker, the result shows a server that answers.
  return { outcome: 'error', result: result ?? {}, error: statusMessage, upstream };
}
