/** What Tailwatch has to be told about a producer of spans. */
import type { Failure } from '../../../protocol/outcome';
import type { FailureKind } from '../../model/visibility';
import type { SpanRow } from '../../store/db/span-schema';
import type { OtlpSpan } from '../otlp/span';
import { text } from '../values';

export type Side = 'server' | 'client';
type Read<Value = string> = (span: OtlpSpan) => Value | undefined;

/** Facts for `readOutcome`. `thrown` is the class of the span's exception. */
export type FailureFacts = Partial<Omit<Failure, 'side' | 'tool'> & { thrown: string }>;

export interface Dialect {
  name: string;
  fits: (span: OtlpSpan) => boolean;
  /** Gives the reason if a span describes no call, although it looks like one. */
  ignores?: Read;
  /** `method` and `tool` default to the conventions' attributes, and `side` to the span's kind. */
  method?: Read;
  tool?: Read;
  side?: Read<Side>;
  /** Reads the server's name. Without it, a server's span uses its `service.name`, and a caller's names no server. */
  server?: Read;
  layer?: SpanRow['layer'];
  /** The kinds of failure that each side's spans cannot be relied on to show. */
  blindTo?: Partial<Record<Side, readonly FailureKind[]>>;
  /** Reads a failure that the producer marks in a way of its own. These facts replace those of the conventions. */
  failure?: Read<FailureFacts>;
  /** The resource's `service.version` is the producer's own, so a change in it is no deploy of the server. */
  hasOwnVersion?: boolean;
  /** A server's spans share no id with the shim's or the wrapper's, so they count only while neither reports. */
  isUnlinked?: boolean;
  /** The producer's status message can be the text of the tool's result. */
  statusIsResult?: boolean;
  /** The producer has already taken the call's arguments out of its error text. */
  hidesArguments?: boolean;
  /** Whether the span shows that its tool exists. */
  registered?: (span: OtlpSpan) => boolean;
}

export const attribute =
  (key: string): Read =>
  ({ attributes }) =>
    text(attributes, key).trim() || undefined;

export const has =
  (key: string) =>
  ({ attributes }: OtlpSpan): boolean =>
    attributes.has(key);

export const HOST_ANSWERS = "it is a host's answer to a server's request";

/** The work was stopped, and the span does not say whether by a deadline or by a person. */
export const STOPPED: FailureFacts = { type: 'CancelledError', thrown: '', message: '' };
