/** Cuts a stream of server-sent events into frames, so that each can pass as it came and the proxy's own fit between. */
import { createParser } from 'eventsource-parser';
import { TooLarge } from './bodies.js';

const [LF, CR, COLON] = [0x0a, 0x0d, 0x3a];

export class Frames {
  #parts: Buffer[] = [];
  #size = 0;
  #isLineEmpty = true;
  #endedWithCr = false;

  constructor(private readonly maxBytes: number) {}

  /** Returns the frames that a chunk completes. A frame is one event, or a comment between events. */
  take(chunk: Buffer): Buffer[] {
    const frames: Buffer[] = [];
    let [start, at] = [0, 0];
    const cut = (): void => {
      const last = chunk.subarray(start, at);
      frames.push(this.#size === 0 ? last : Buffer.concat([this.rest(), last]));
      start = at;
    };
    // A line end can straddle two chunks, and a caller that has had its first half may be waiting for the second.
    if (this.#endedWithCr && chunk[0] === LF) {
      at = 1;
      if (this.#size === 0) cut();
    }
    for (let [lf, cr] = [-1, -1]; at < chunk.length;) {
      if (lf < at) lf = (chunk.indexOf(LF, at) + 1 || Infinity) - 1;
      if (cr < at) cr = (chunk.indexOf(CR, at) + 1 || Infinity) - 1;
      const end = Math.min(lf, cr);
      const isBlank = this.#isLineEmpty && end === at;
      this.#isLineEmpty = end !== Infinity;
      if (end === Infinity) break;
      at = end + (end === cr && lf === cr + 1 ? 2 : 1);
      if (isBlank || (this.#parts[0]?.[0] ?? chunk[start]) === COLON) cut();
    }
    if (chunk.length > 0) this.#endedWithCr = chunk[chunk.length - 1] === CR;
    if (start < chunk.length) this.#parts.push(chunk.subarray(start));
    this.#size += chunk.length - start;
    if (this.#size > this.maxBytes) throw new TooLarge(this.maxBytes);
    return frames;
  }

  /** Gives up the bytes of an unfinished frame. */
  rest(): Buffer {
    this.#size = 0;
    return Buffer.concat(this.#parts.splice(0));
  }
}

export interface ServerEvent {
  event?: string;
  id?: string;
  data?: string;
  retryMs?: number;
}

let read: ServerEvent = {};
const parser = createParser({
  onEvent: (event) => Object.assign(read, event),
  onRetry: (ms) => (read.retryMs = ms),
});

export function readFrame(frame: Buffer): ServerEvent {
  read = {};
  parser.reset();
  // The empty line of data makes an event of a frame that only marks a position, and is mere spacing in JSON.
  parser.feed(
    `${frame
      .toString()
      .replace(/^\uFEFF/, '')
      .trimEnd()}\ndata:\n\n`,
  );
  return read;
}

/** Line ends in JSON are only spacing, so they can go. */
export const frameOf = (data: Buffer | string, id?: string, event = 'message'): Buffer =>
  Buffer.from(
    `event: ${event}\n${id ? `id: ${id}\n` : ''}data: ${data.toString().replace(/[\r\n]/g, '')}\n\n`,
  );
