/** A model may read any one of these descriptions alone, so each says what to call next. */
import type { JobTool } from '../../../protocol/conventions.js';
import { inWords } from '../duration.js';
import type { Job } from './definition.js';

export const PARAMETERS = {
  id: 'The job id.',
  idempotency_key:
    'Any unique string. Repeating a call with the same key returns the same job, and starts no other.',
  timeout_seconds: 'Return after this long at most. The server may return sooner.',
  poll_interval_seconds: 'How often the server checks the job meanwhile.',
};

export function descriptionsOf({ description, tools, longestHoldMs }: Job): Record<JobTool, string> {
  return {
    start:
      `${description.trim()}\n\nStarts a background job and returns its id at once. The state "pending" means ` +
      `not done: call ${tools.wait} with the id next, and keep calling it until the state is final. Do not call ` +
      `${tools.start} again for the same work.`,
    get:
      `Checks once on a job from ${tools.start}, and returns its result if it is "ready". "pending" means not ` +
      `done: call ${tools.wait} next, which saves polling.`,
    wait:
      `Waits up to ${inWords(longestHoldMs)} for a job from ${tools.start}, and returns its result once it is "ready". ` +
      `"pending" is normal and means not done: call ${tools.wait} again with the same id, as often as it takes. ` +
      `"ready", "failed", "cancelled" and "expired" are final.`,
    cancel:
      `Asks a job from ${tools.start} to stop. "cancel_requested" means that it has not stopped yet: call ` +
      `${tools.wait} to learn how it ended.`,
  };
}
