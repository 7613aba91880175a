/** Passes the messages of a server's answer on to the caller, each as it came unless the core has changed it. */
import type { Readable } from 'node:stream';
import type { Message } from '../core/messages.js';
import { bytesOf, type Part } from './bodies.js';
import { frameOf, Frames } from './events.js';
import type { Outlet } from './outlet.js';

/** Gives a message to the core, which delivers it, another in its place, or nothing. */
export type Inspect = (message: Message, deliver: (sent: Message) => void) => void;

/** Returns a check of whether the outlet holds just the messages that came, since the core may deliver later. */
export function relayReplies(parts: readonly Part[], outlet: Outlet, inspect: Inspect): () => boolean {
  let unchanged = 0;
  for (const { message, bytes } of parts)
    inspect(message, (sent) => {
      if (sent === message) unchanged++;
      outlet.reply(sent === message ? bytes : bytesOf(sent));
    });
  return () => unchanged === parts.length && outlet.held.length === unchanged;
}

/** A batch becomes one event for each message, and the last of them gets the id. */
export function relayEvent(
  { frame, id, parts }: { frame: Buffer; id: string | undefined; parts: readonly Part[] },
  outlet: Outlet,
  inspect: Inspect,
): void {
  if (parts.length === 0) outlet.write(frame);
  for (const [at, { message, bytes }] of parts.entries())
    inspect(message, (sent) => {
      if (sent === message && parts.length === 1) return outlet.write(frame);
      outlet.write(
        frameOf(sent === message ? bytes : bytesOf(sent), at === parts.length - 1 ? id : undefined),
      );
    });
}

interface FrameHandlers {
  /** Returns false if the frame shows that the stream is not MCP's. The rest then passes unread. */
  relay: (frame: Buffer) => boolean;
  /** A frame could not be relayed, and the source is about to be destroyed. */
  failed: () => void;
  /** `rest` is what came after the last whole frame. */
  ended: (rest: Buffer) => void;
}

export function relayFrames(source: Readable, outlet: Outlet, maxBytes: number, on: FrameHandlers): void {
  const frames = new Frames(maxBytes);
  let isForeign = false;
  source.on('data', (chunk: Buffer) => {
    if (isForeign) return outlet.write(chunk);
    try {
      for (const frame of frames.take(chunk))
        if (isForeign) outlet.write(frame);
        else isForeign = !on.relay(frame);
      if (isForeign) outlet.write(frames.rest());
    } catch (error) {
      on.failed();
      source.destroy(error as Error);
    }
  });
  source.on('end', () => on.ended(frames.rest()));
}
