/** The thread that decodes large bodies, one at a time. */
import { once } from 'node:events';
import { serialize } from 'node:v8';
import { parentPort } from 'node:worker_threads';
import { RequestError, rootCause } from '../../model/errors';
import { LIMITS } from '../../model/limits';
import { chunksOf } from '../../model/collections';
import type { Newest } from '../clocks';
import type { Batch, IngestItem } from '../item';
import { decodeBatch, type Decoding } from './decode-batch';
import { type Body, tooLarge, unzipped } from './read-body';

// The main thread reads a chunk of this size in a few milliseconds.
const ITEMS_PER_CHUNK = 500;

export interface DecodeRequest {
  body: Body;
  decoding: Decoding;
}

/** An item, and the place of its source among the batch's. */
export type PackedItem = [item: IngestItem, source: number];

/** `senders` asks how far behind their clocks are. Any other message is the last about a request. */
export type DecodeMessage =
  | { senders: Newest[] }
  | { bytes: number; batch?: Omit<Batch, 'items'> & { chunks: Uint8Array[] } }
  | { status: number | undefined; error: string };

const port = parentPort!;
const next = async <Message>(): Promise<Message> => (await once(port, 'message'))[0] as Message;
const send = (message: DecodeMessage): void => port.postMessage(message);

async function answer({ body, decoding }: DecodeRequest): Promise<DecodeMessage> {
  const bytes = unzipped(body, LIMITS.bodyBytes);
  if (!bytes) throw tooLarge(', once unzipped,');
  const batch = await decodeBatch(bytes, decoding, (senders) => (send({ senders }), next<number[]>()));
  if (!batch) return { bytes: bytes.length };
  const { items, sources, rejections } = batch;
  const places = new Map(sources.map((source, at) => [source, at]));
  const packed = items.map((item): PackedItem => {
    const place = (item.source && places.get(item.source)) ?? -1;
    return [Object.assign(item, { source: undefined }), place];
  });
  const chunks = Array.from(chunksOf(packed, ITEMS_PER_CHUNK), (chunk) => serialize(chunk));
  return { bytes: bytes.length, batch: { sources, rejections, chunks } };
}

for (;;) {
  const message = await answer(await next()).catch((error: unknown) => ({
    status: error instanceof RequestError ? error.status : undefined,
    error: rootCause(error),
  }));
  send(message);
}
