import { RequestError } from '../../model/errors';
import { formatCount } from '../../model/format';
import { LIMITS } from '../../model/limits';

/** Holds only scalars. Tailwatch reads nothing nested, so nested values are never built. */
export type Attributes = Map<string, string | number | boolean>;

export const KIND = { internal: 1, server: 2, client: 3 } as const;
export const STATUS_UNSET = 0;
export const STATUS_ERROR = 2;

/** A span as it was sent, whichever the encoding. Nothing in it has been checked. */
export interface OtlpSpan {
  resource: Attributes;
  /** The instrumentation scope, which names the library that made the span. */
  scope: { name: string };
  traceId: string;
  spanId: string;
  parentId: string;
  traceState?: string;
  name: string;
  kind: number;
  startNanos: bigint;
  endNanos: bigint;
  /** Set if both times have been moved forward by this much, since the sender's clock is behind. */
  clockBehindMs?: number;
  statusCode: number;
  statusMessage: string;
  attributes: Attributes;
  events: { name: string; attributes: Attributes }[];
}

/** `null` stands for a span that could not be decoded. */
export type Decoded = (OtlpSpan | null)[];

export const tooMany = (limit: number, what: string): RequestError =>
  new RequestError(413, `a request may hold at most ${formatCount(limit)} ${what}`);

export function collect(spans: Decoded, decode: () => OtlpSpan): void {
  if (spans.length >= LIMITS.spansPerRequest) throw tooMany(LIMITS.spansPerRequest, 'spans');
  try {
    spans.push(decode());
  } catch (error) {
    if (error instanceof RequestError) throw error;
    spans.push(null);
  }
}
