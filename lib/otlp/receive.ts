import { RequestError, rootCause } from '../errors';
import type { Upload } from '../http/read-limited';
import { DEFAULT_ENVIRONMENT } from '../ingest/names';
import type { Ingest } from '../ingest/queue';
import { readSpans } from '../ingest/read-spans';
import { summarise } from '../ingest/rejections';
import type { Batch } from '../ingest/signal';
import { emptySource, UNREADABLE } from '../ingest/sources';
import { CONTENT_TYPES, type Encoding, failure, type Reply, success } from './answers';
import { decodeJson } from './decode-json';
import { decodeProtobuf } from './decode-protobuf';
import { readBody } from './read-body';
import type { Decoded } from './span';
import { nextTurn } from './turns';

function encodingOf(upload: Upload): Encoding | undefined {
  const type = upload.header('content-type')?.split(';')[0]?.trim().toLowerCase();
  if (type === CONTENT_TYPES.json) return 'json';
  return type === CONTENT_TYPES.protobuf || type === 'application/protobuf' ? 'protobuf' : undefined;
}

function decode(body: Uint8Array, encoding: Encoding): Decoded {
  if (body.length === 0) return [];
  try {
    return encoding === 'json' ? decodeJson(body) : decodeProtobuf(body);
  } catch (error) {
    if (error instanceof RequestError) throw error;
    throw new RequestError(400, `the body is not an OTLP trace request in ${encoding}: ${rootCause(error)}`);
  }
}

/** So that the status page can say why nothing of it shows. A parser's own words can quote the body. */
function unreadable(error: RequestError, now: number): Batch {
  const lastRejection = error.status === 400 ? error.message.split(':')[0]! : error.message;
  return {
    signals: [],
    rejections: [],
    sources: [{ ...emptySource(UNREADABLE, DEFAULT_ENVIRONMENT, now), rejected: 1, lastRejection }],
  };
}

const OVERLOADED = new RequestError(429, 'too many spans are waiting to be stored');

const LARGE_BYTES = 64 * 1024;

/** Apart, so that neither the body nor its spans are kept while the batch waits. */
async function readBatch(
  upload: Upload,
  encoding: Encoding,
  hold: (bytes: number) => void,
  now: () => number,
): Promise<{ batch: Batch; since: number } | undefined> {
  const body = await readBody(upload, hold);
  const since = now();
  if (body.length > LARGE_BYTES) await nextTurn();
  const spans = decode(body, encoding);
  return spans.length > 0 ? { batch: readSpans(spans, now()), since } : undefined;
}

/** `POST /v1/traces`. 200 means committed. */
export async function receiveTraces(upload: Upload, ingest: Ingest, now: () => number): Promise<Reply> {
  const encoding = encodingOf(upload);
  let held = 0;
  const hold = (bytes: number): void => {
    if (!ingest.hold(bytes)) throw OVERLOADED;
    held += bytes;
  };
  try {
    if (!encoding)
      throw new RequestError(415, `Content-Type must be ${Object.values(CONTENT_TYPES).join(' or ')}`);
    const read = await readBatch(upload, encoding, hold, now);
    if (!read) return success(encoding, 0, '');
    const receipt = await ingest.submit(read.batch, read.since);
    if (receipt.state === 'overloaded') throw OVERLOADED;
    if (receipt.state === 'failed') return failure(encoding, 503, 'the database is unavailable');
    return success(encoding, receipt.rejections.length, summarise(receipt.rejections));
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    if (error !== OVERLOADED) void ingest.submit(unreadable(error, now()));
    return failure(encoding ?? 'json', error.status, error.message);
  } finally {
    ingest.release(held);
  }
}
