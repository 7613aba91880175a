import { RequestError, rootCause } from '../../model/errors';
import { type AskClocks, correctClocks } from '../clocks';
import type { Batch } from '../item';
import { readSpans } from '../read-spans';
import type { Encoding } from './answers';
import { decodeJson } from './decode-json';
import { decodeProtobuf } from './decode-protobuf';
import type { Decoded } from './span';

export interface Decoding {
  encoding: Encoding;
  now: number;
  /** If it is given, every span is rejected for this reason. */
  refusal: string | undefined;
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

/** Gives nothing for a request with no spans. */
export async function decodeBatch(
  body: Uint8Array,
  { encoding, now, refusal }: Decoding,
  askClocks: AskClocks,
): Promise<Batch | undefined> {
  const spans = decode(body, encoding);
  await correctClocks(spans, askClocks);
  return spans.length > 0 ? readSpans(spans, now, refusal) : undefined;
}
