/** Has large bodies decoded on a thread of their own, where they hold up no page and no other sender. */
import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { deserialize } from 'node:v8';
import { Worker } from 'node:worker_threads';
import { RequestError } from '../../model/errors';
import { packagePath } from '../../model/paths';
import { SECOND } from '../../model/time';
import type { AskClocks } from '../clocks';
import type { Batch, IngestItem } from '../item';
import type { DecodeMessage, DecodeRequest, PackedItem } from './decode-worker';

// The thread holds on to the memory that its largest body took.
const IDLE_MS = 10 * SECOND;

let worker: Worker | undefined;
let idling: NodeJS.Timeout | undefined;
let queue: Promise<unknown> = Promise.resolve();

function endWorker(): void {
  void worker?.terminate();
  worker = undefined;
}

async function exchange(
  request: DecodeRequest,
  askClocks: AskClocks,
): Promise<Exclude<DecodeMessage, { senders: unknown }>> {
  clearTimeout(idling);
  const own = (worker ??= new Worker(packagePath('dist/cli/decoder.js'), { execArgv: [] }));
  try {
    for (let reply: unknown = request; ;) {
      // oxlint-disable-next-line unicorn/require-post-message-target-origin -- a thread has no origin
      own.postMessage(reply);
      const [message] = (await once(own, 'message')) as [DecodeMessage];
      if (!('senders' in message)) return message;
      reply = await askClocks(message.senders);
    }
  } catch (error) {
    endWorker();
    throw error;
  } finally {
    own.unref();
    idling = setTimeout(endWorker, IDLE_MS).unref();
  }
}

/** `bytes` is the body's size once unzipped. */
export async function decodeOnThread(
  request: DecodeRequest,
  askClocks: AskClocks,
): Promise<{ batch?: Batch; bytes: number }> {
  const turn = queue.then(() => exchange(request, askClocks));
  queue = turn.then(
    () => {},
    () => {},
  );
  const message = await turn;
  if ('error' in message)
    throw message.status ? new RequestError(message.status, message.error) : new Error(message.error);
  if (!message.batch) return { bytes: message.bytes };
  const { chunks, sources, rejections } = message.batch;
  const items: IngestItem[] = [];
  for (const chunk of chunks) {
    for (const [item, source] of deserialize(chunk) as PackedItem[])
      items.push(Object.assign(item, { source: sources[source] }));
    await setImmediate();
  }
  return { batch: { items, sources, rejections }, bytes: message.bytes };
}
