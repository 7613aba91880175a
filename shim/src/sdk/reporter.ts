import { processWide } from '../process-wide.js';
import { type Progress, ProgressChannel } from '../progress-channel.js';
import { callOf } from './dispatch.js';
import { type HandlerContext, notifierOf, signalOf } from './shapes.js';

/** Neither function throws or rejects. Awaiting one slows the handler to the caller's pace. */
export interface Reporter {
  /** Tells the dashboard, and the caller too if it asked for progress. */
  progress: (update: Progress) => Promise<void>;
  /** Streams a piece of the result to the caller alone, if it asked for progress. */
  partial: (chunk: string) => Promise<void>;
}

/** For servers that are not instrumented, where the caller should still hear. */
const standalone = processWide('channels', () => new WeakMap<AbortSignal, ProgressChannel>());

export function channelOf(context: HandlerContext): ProgressChannel {
  let channel = callOf(context)?.progress ?? standalone.get(signalOf(context));
  if (!channel) {
    const { token, notify } = notifierOf(context);
    channel = new ProgressChannel(token, notify, () => performance.now());
    standalone.set(signalOf(context), channel);
  }
  return channel;
}

/** Takes a tool handler's last argument: `extra` in SDK 1.x, `ctx` in 2.x. */
export function reporter(context: HandlerContext): Reporter {
  const channel = channelOf(context);
  return { progress: (update) => channel.report(update), partial: (chunk) => channel.partial(chunk) };
}
