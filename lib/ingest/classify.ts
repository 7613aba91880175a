/** Gathers what a span shows for `readOutcome`, and chooses the error text to store. */
import { ATTR, type Outcome, OUTCOMES } from '../../protocol/conventions';
import { BROKEN_RESULT, type Failure, readOutcome } from '../../protocol/outcome';
import { scrub } from '../../protocol/scrub';
import { foreignError } from '../model/foreign-error';
import type { DialectMatch } from './dialects';
import { type OtlpSpan, STATUS_ERROR } from './otlp/span';
import { oneOf, text } from './values';

interface Classification {
  outcome: Outcome;
  /** The caller left and gave no reason. */
  unexplained: boolean;
  /** The text of an exception. It is never a tool's result. */
  error: string | null;
  errorType: string;
}

/** `thrown` is the class of the span's exception. */
type SpanFailure = Failure & { thrown: string; message: string };

function failureOf(span: OtlpSpan, { side, tool, dialect }: DialectMatch, errorType: string): SpanFailure {
  const { attributes, events, statusMessage } = span;
  const exception = events.find((event) => event.name === 'exception')?.attributes;
  const thrown = exception ? text(exception, 'exception.type') : '';
  const type = errorType || thrown;
  const mayBeResult = dialect.statusIsResult || (type === 'tool_error' && !attributes.has(ATTR.outcome));
  return {
    side: side ?? 'server',
    tool,
    type,
    thrown,
    code: Number(text(attributes, ATTR.rpcCode) || type) || undefined,
    isResult: !exception && mayBeResult,
    message: exception ? text(exception, 'exception.message') : statusMessage,
    traceback: exception && text(exception, 'exception.stacktrace'),
  };
}

function errorText({ isResult, thrown, message }: SpanFailure, { dialect }: DialectMatch): string | null {
  if (isResult) return null;
  return (dialect.hidesArguments ? scrub(message) : foreignError(thrown, message)) || null;
}

/** Decides how a request ended, as far as this one span can tell. The span's name plays no part. */
export function classify(span: OtlpSpan, match: DialectMatch): Classification {
  const { attributes, statusCode } = span;
  const own = match.dialect.failure?.(span);
  const errorType = own?.type ?? text(attributes, ATTR.errorType).trim();
  const failure: SpanFailure = Object.assign(failureOf(span, match, errorType), own);
  const stated = oneOf(attributes, ATTR.outcome, OUTCOMES);
  // The conventions leave a server span's status unset when the caller is at fault, so a code is enough.
  const hasFailed = !!own || errorType !== '' || statusCode === STATUS_ERROR || Number(failure.code) < 0;
  const {
    outcome,
    cause,
    unexplained = false,
  } = !stated && hasFailed
    ? readOutcome(failure)
    : { outcome: stated ?? 'ok', unexplained: !!stated && attributes.get(ATTR.unexplained) === true };
  if (cause === 'broken_result')
    return { outcome, unexplained, error: BROKEN_RESULT.text, errorType: BROKEN_RESULT.type };
  return { outcome, unexplained, error: outcome === 'ok' ? null : errorText(failure, match), errorType };
}
