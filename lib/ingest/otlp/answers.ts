import protobuf from 'protobufjs/minimal.js';

export const CONTENT_TYPES = { json: 'application/json', protobuf: 'application/x-protobuf' } as const;
export type Encoding = keyof typeof CONTENT_TYPES;

/** `google.rpc.Code` by HTTP status. Any other is an invalid argument. */
const CODES: Record<number, number> = { 401: 16, 403: 7, 404: 5, 405: 12, 429: 14, 503: 14 };
const INVALID_ARGUMENT = 3;
// The JavaScript exporter drops a batch when asked to wait much longer.
export const RETRY_AFTER_S = 1;

export function encodingOf(contentType: string | undefined): Encoding | undefined {
  const type = contentType?.split(';')[0]?.trim().toLowerCase();
  if (type === CONTENT_TYPES.json) return 'json';
  return type === CONTENT_TYPES.protobuf || type === 'application/protobuf' ? 'protobuf' : undefined;
}

export interface Reply {
  status: number;
  headers: Record<string, string>;
  body: Uint8Array;
  /** The `google.rpc.Status` in the body of a failure. */
  refusal?: { code: number; message: string };
}

function answer(
  encoding: Encoding,
  json: object,
  message: protobuf.Writer,
  { status = 200, headers = {} } = {},
): Reply {
  return {
    status,
    headers: { 'content-type': CONTENT_TYPES[encoding], ...headers },
    body: encoding === 'json' ? Buffer.from(JSON.stringify(json)) : message.finish(),
  };
}

/** An `ExportTraceServiceResponse`. `partialSuccess` must be absent when nothing was rejected. */
export function success(encoding: Encoding, rejected: number, errorMessage: string): Reply {
  const message = protobuf.Writer.create();
  if (rejected === 0) return answer(encoding, {}, message);
  message.uint32(0x0a).fork().uint32(0x08).uint32(rejected).uint32(0x12).string(errorMessage).ldelim();
  return answer(encoding, { partialSuccess: { rejectedSpans: String(rejected), errorMessage } }, message);
}

/** A `google.rpc.Status`. */
export function failure(encoding: Encoding, status: number, text: string): Reply {
  const retryable = status === 429 || status === 503;
  const code = CODES[status] ?? INVALID_ARGUMENT;
  const message = protobuf.Writer.create().uint32(0x08).uint32(code).uint32(0x12).string(text);
  const refusal = { code, message: text };
  const headers = retryable ? { 'retry-after': String(RETRY_AFTER_S) } : {};
  return { ...answer(encoding, refusal, message, { status, headers }), refusal };
}
