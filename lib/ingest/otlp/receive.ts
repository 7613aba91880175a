import { SENT_AT_HEADER, TRACES_PATH } from '../../../protocol/endpoint';
import { scrub } from '../../../protocol/scrub';
import type { Binding } from '../../model/binding';
import { RequestError, rootCause } from '../../model/errors';
import { DEFAULT_ENVIRONMENT } from '../../model/names';
import { asRequestError } from '../../store/db/outage';
import type { Batch } from '../item';
import { keepBound } from '../keep-bound';
import type { Ingest } from '../queue';
import { readSpans } from '../read-spans';
import { summarise } from '../rejections';
import { emptySource, UNREADABLE } from '../sources';
import type { Upload } from '../upload';
import { CONTENT_TYPES, type Encoding, encodingOf, failure, type Reply, success } from './answers';
import { decodeJson } from './decode-json';
import { decodeProtobuf } from './decode-protobuf';
import { waitForDecodeSlot } from './decode-slot';
import { readBody } from './read-body';
import type { Decoded } from './span';

const OTHER_SIGNAL = /\/v1(?:development)?\/(metrics|logs|profiles)$/i;

function decode(body: Uint8Array, encoding: Encoding): Decoded {
  if (body.length === 0) return [];
  try {
    return encoding === 'json' ? decodeJson(body) : decodeProtobuf(body);
  } catch (error) {
    if (error instanceof RequestError) throw error;
    throw new RequestError(400, `the body is not an OTLP trace request in ${encoding}: ${rootCause(error)}`);
  }
}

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
  const since = now();
  if (body.length > LARGE_BYTES) await waitForDecodeSlot();
  const spans = decode(body, encoding);
  ingest.clocks.correct(spans, Number(upload.header(SENT_AT_HEADER)) || undefined, arrivedAt);
  return spans.length > 0 ? { batch: readSpans(spans, now(), misdirected?.message), since } : undefined;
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
