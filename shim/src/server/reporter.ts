import { getOrCreate } from '../collections.js';
import { type Progress, ProgressChannel } from '../core/progress-channel.js';
import { processWide } from '../process-wide.js';
import { type HandlerContext, progressTargetOf, signalOf } from '../sdk/shapes.js';
import { callOf } from './handlers.js';

/** Neither function throws or rejects. Awaiting one slows the handler to the caller's pace. */
export interface Reporter {
  /** Tells the dashboard, and the caller too if it asked for progress. */
  progress: (update: Progress) => Promise<void>;
  /** Streams a piece of the result to the caller alone, if it asked for progress. */
  partial: (chunk: string) => Promise<void>;
}

/** The channels of calls on servers that are not instrumented, whose callers still get progress. */
const standalone = processWide('channels', () => new WeakMap<AbortSignal, ProgressChannel>());

export function channelOf(context: HandlerContext): ProgressChannel {
  return (
    callOf(context)?.progress ??
    getOrCreate(standalone, signalOf(context), () => new ProgressChannel(progressTargetOf(context)))
  );
}

/** Takes a tool handler's last argument: `extra` in SDK 1.x, `ctx` in 2.x. */
export function reporter(context: HandlerContext): Reporter {
  const channel = channelOf(context);
  return { progress: (update) => channel.report(update), partial: (chunk) => channel.partial(chunk) };
}
