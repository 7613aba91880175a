import { Readable } from 'node:stream';
import { parseJson } from '../../../protocol/fields.js';
import { isMessage, type Message } from '../core/messages.js';
import { elementsOf } from '../wrap/edit-meta.js';
import { decoded } from '../wrap/response.js';

export class TooLarge extends Error {
  constructor(maxBytes: number) {
    super(`A message is larger than the proxy's limit of ${maxBytes} bytes`);
  }
}

export interface Body {
  /** As it came. */
  raw: Buffer;
  /** With its `Content-Encoding` undone. It is empty if that failed, since the other side must then refuse it. */
  plain: Buffer;
}

/** A message, and the bytes that it came as. */
export interface Part {
  message: Message;
  bytes: Buffer;
}

/** `admit` is told of each chunk, and may return an error that ends the reading. */
function collect(
  input: Readable,
  maxBytes: number,
  admit?: (bytes: number) => Error | undefined,
): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const take = (chunk: Buffer): void => {
      size += chunk.length;
      const refusal = size > maxBytes ? new TooLarge(maxBytes) : admit?.(chunk.length);
      if (!refusal) return void chunks.push(chunk);
      chunks.length = 0;
      input.off('data', take).pause();
      reject(refusal);
    };
    input.on('data', take).on('error', reject);
    input.on('end', () => resolve(chunks.length === 1 ? chunks.pop()! : Buffer.concat(chunks.splice(0))));
  });
}

/** The limit holds both before and after decompression. */
export async function readBody(
  input: Readable,
  encoding: string | undefined,
  maxBytes: number,
  admit?: (bytes: number) => Error | undefined,
): Promise<Body> {
  const raw = await collect(input, maxBytes, admit);
  if (encoding === undefined) return { raw, plain: raw };
  const output = decoded(Readable.from([raw]), encoding);
  try {
    return { raw, plain: await collect(output, maxBytes, admit) };
  } catch (error) {
    // Only zlib's own errors have a number.
    if (!('errno' in (error as Error))) throw error;
    return { raw, plain: Buffer.alloc(0) };
  } finally {
    output.destroy();
  }
}

const utf8 = new TextDecoder();

/** Reads one message or a batch. Anything else has no parts. */
export function partsOf(bytes: Buffer): { parts: Part[]; isBatch: boolean } {
  const value = parseJson(utf8.decode(bytes));
  if (!Array.isArray(value))
    return { parts: isMessage(value) ? [{ message: value, bytes }] : [], isBatch: false };
  const elements = value.every(isMessage) && value.length > 0 ? elementsOf(bytes) : [];
  return {
    parts: elements.map((element, at) => ({ message: value[at] as Message, bytes: element })),
    isBatch: true,
  };
}

export const bytesOf = (message: object): Buffer => Buffer.from(JSON.stringify(message));

export const batchOf = (messages: Buffer[]): Buffer =>
  Buffer.concat([
    ...messages.flatMap((bytes, at) => [Buffer.from(at === 0 ? '[' : ','), bytes]),
    Buffer.from(']'),
  ]);
