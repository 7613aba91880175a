import { once } from 'node:events';
import type { Readable, Writable } from 'node:stream';

const NEWLINE = 0x0a;
/** A longer message passes through in pieces, unread. */
export const MAX_LINE_BYTES = 256 * 1024 * 1024;

/** Yields each line with its line end. It works on bytes, since a line need not be text. */
export async function* linesOf(input: Readable): AsyncGenerator<Buffer> {
  let parts: Buffer[] = [];
  let size = 0;
  for await (const chunk of input as AsyncIterable<Buffer>) {
    for (let start = 0; start < chunk.length;) {
      const end = chunk.indexOf(NEWLINE, start) + 1;
      const part = chunk.subarray(start, end || undefined);
      parts.push(part);
      size += part.length;
      start += part.length;
      if (end === 0 && size <= MAX_LINE_BYTES) continue;
      yield Buffer.concat(parts);
      parts = [];
      size = 0;
    }
  }
  if (size > 0) yield Buffer.concat(parts);
}

export const lineOf = (message: object): Buffer => Buffer.from(`${JSON.stringify(message)}\n`);

/** Resolves when the stream can take more, or never will. */
export async function roomIn(output: Writable): Promise<void> {
  if (!output.writableNeedDrain || output.destroyed) return;
  const done = new AbortController();
  await Promise.race(['drain', 'close'].map((event) => once(output, event, done).catch(() => {})));
  done.abort();
}
