import { SENT_AT_HEADER, TRACES_PATH } from '../../../protocol/endpoint';
import { scrub } from '../../../protocol/scrub';
import type { Binding } from '../../model/binding';
import { RequestError } from '../../model/errors';
import { DEFAULT_ENVIRONMENT } from '../../model/names';
import { asRequestError } from '../../store/db/outage';
import type { AskClocks } from '../clocks';
import type { Batch } from '../item';
import { keepBound } from '../keep-bound';
import type { Ingest } from '../queue';
import { summarise } from '../rejections';
import { emptySource, UNREADABLE } from '../sources';
import type { Upload } from '../upload';
import { CONTENT_TYPES, type Encoding, encodingOf, failure, type Reply, success } from './answers';
import { decodeBatch } from './decode-batch';
import { waitForDecodeSlot } from './decode-slot';
import { decodeOnThread } from './decode-thread';
import { readBody, unzipped } from './read-body';

const OTHER_SIGNAL = /\/v1(?:development)?\/(metrics|logs|profiles)$/i;

/** Records an unreadable request for the status page. A parser's message is cut, since it can quote the body. */
function unreadable(error: RequestError, now: number): Batch {
  const lastRejection = error.status === 400 ? error.message.split(':')[0]! : error.message;
  return {
    items: [],
    rejections: [],
    sources: [{ ...emptySource(UNREADABLE, DEFAULT_ENVIRONMENT, now), rejected: 1, lastRejection }],
  };
}

const OVERLOADED = new RequestError(429, 'too many spans are waiting to be stored');

const LARGE_BYTES = 64 * 1024;
// A smaller body is decoded in about the time that its spans would take to come back from a thread.
const THREAD_BYTES = 1024 * 1024;

/** What the receiver needs of the running dashboard. */
export interface Receiver {
  ingest: Ingest;
  now: () => number;
  report: (error: unknown) => void;
  /** The servers that the sender's token is limited to. */
  binding?: Binding;
}

/** This is a function of its own, so that the body and its spans can be freed while the batch waits. */
async function readBatch(
  upload: Upload,
  encoding: Encoding,
  hold: (bytes: number) => void,
  { ingest, now }: Omit<Receiver, 'report'>,
  misdirected: RequestError | undefined,
): Promise<{ batch: Batch; since: number } | undefined> {
  const arrivedAt = now();
  const body = await readBody(upload, hold);
  const [since, size] = [now(), body.bytes.length];
  const sentAt = Number(upload.header(SENT_AT_HEADER)) || undefined;
  const askClocks: AskClocks = (senders) => ingest.clocks.behind(senders, sentAt, arrivedAt);
  const decoding = { encoding, now: since, refusal: misdirected?.message };
  const small = unzipped(body, THREAD_BYTES);
  const holdRest = (bytes: number): void => hold(Math.max(0, bytes - size));
  if (!small) {
    const { batch, bytes } = await decodeOnThread({ body, decoding }, askClocks);
    holdRest(bytes);
    return batch && { batch, since };
  }
  holdRest(small.length);
  if (small.length > LARGE_BYTES) await waitForDecodeSlot();
  const batch = await decodeBatch(small, decoding, askClocks);
  return batch && { batch, since };
}

/** Handles an export; 200 means committed. Spans sent to a wrong path are refused, and counted under their senders. */
export async function receiveTraces(
  upload: Upload,
  path: string,
  { ingest, now, report, binding }: Receiver,
): Promise<Reply> {
  const encoding = encodingOf(upload.header('content-type'));
  const refuse = (status: number, message: string): Reply => failure(encoding ?? 'json', status, message);
  const signal = OTHER_SIGNAL.exec(path)?.[1];
  if (signal) return refuse(404, `Tailwatch takes no ${signal.toLowerCase()}, only spans, at ${TRACES_PATH}`);
  const misdirected =
    path === TRACES_PATH
      ? undefined
      : new RequestError(404, `spans must be sent to ${TRACES_PATH}, not to ${scrub(path, 100)}`);

  let held = 0;
  const hold = (bytes: number): void => {
    if (!ingest.hold(bytes)) throw OVERLOADED;
    held += bytes;
  };
  try {
    if (!encoding)
      throw new RequestError(415, `Content-Type must be ${Object.values(CONTENT_TYPES).join(' or ')}`);
    const read = await readBatch(upload, encoding, hold, { ingest, now }, misdirected);
    if (!read && misdirected) throw misdirected;
    if (!read) return success(encoding, 0, '');
    const receipt = await ingest.submit(keepBound(read.batch, binding), read.since);
    if (misdirected) return refuse(misdirected.status, misdirected.message);
    if (receipt.state === 'committed')
      return success(encoding, receipt.rejections.length, summarise(receipt.rejections));
    throw receipt.state === 'overloaded' ? OVERLOADED : receipt.error;
  } catch (error) {
    // A sender that left midway is no fault of Tailwatch's.
    const refusal = asRequestError(error, upload.isBroken() ? (): void => {} : report);
    // Exporters drop a batch that gets a 500.
    if (refusal.status >= 500) return refuse(503, refusal.message);
    if (refusal === OVERLOADED) return refuse(refusal.status, refusal.message);
    const cause = misdirected ?? refusal;
    void ingest.submit(unreadable(cause, now()));
    return refuse(cause.status, cause.message);
  } finally {
    ingest.release(held);
  }
}
