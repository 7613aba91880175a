import { ATTR, CALLER_ERROR_CODES, type Outcome, OUTCOMES } from '../../protocol/conventions';
import { scrub } from '../../protocol/scrub';
import { foreignError } from '../model/foreign-error';
import type { DialectMatch, Fault } from './dialects';
import { type OtlpSpan, STATUS_ERROR } from './otlp/span';
import { oneOf, text } from './values';

interface Classification {
  outcome: Outcome;
  /** The caller left and gave no reason. */
  unexplained: boolean;
  /** The text of an exception. It is never a tool's result. */
  error: string | null;
}

// Matches how the SDKs word their own deadline, but not an upstream's "timed out" inside a server's error.
const OWN_TIMEOUT =
  /^(?:[\w.]+: )?(?:MCP error -32001: )*(?:[\w.]+: )?(?:Request (?:'[^']*' )?timed out|Timed out while waiting for response|Maximum total timeout|The operation was aborted due to timeout)/i;
const OWN_ABORT = /^(?:[\w.]+: )?(?:MCP error -32001: |AbortError)/;
const TIMEOUT_TYPE = /(?:^|\.)Timeout(?:Exception|Error)$/;
// C# and Python raise these for both a deadline and a user's cancel.
const CANCEL_TYPE = /(?:^|\.)(?:OperationCanceledException|TaskCanceledException|CancelledError)$/;

function faultOf({ attributes, events, statusMessage }: OtlpSpan, { dialect }: DialectMatch): Fault {
  const type = text(attributes, ATTR.errorType).trim();
  const exception = events.find((event) => event.name === 'exception')?.attributes;
  if (exception) {
    const thrown = text(exception, 'exception.type');
    return { type: type || thrown, thrown, message: text(exception, 'exception.message') };
  }
  const mayBeResult = dialect.statusIsResult || (type === 'tool_error' && !attributes.has(ATTR.outcome));
  return { type, thrown: '', message: mayBeResult ? '' : statusMessage };
}

function outcomeOf(
  span: OtlpSpan,
  { side, dialect }: DialectMatch,
  fault: Fault,
): [Outcome, unexplained?: boolean] {
  const isClient = side === 'client';
  const { attributes, statusCode } = span;
  const stated = oneOf(attributes, ATTR.outcome, OUTCOMES);
  if (stated) return [stated, attributes.get(ATTR.unexplained) === true];

  const errorType = text(attributes, ATTR.errorType).trim().toLowerCase();
  const code = Number(text(attributes, ATTR.rpcCode) || errorType || fault.type);
  // The conventions leave a server span's status unset when the caller is at fault.
  if (CALLER_ERROR_CODES.has(code) || dialect.blamesCaller?.(fault)) return ['caller_error'];
  if (errorType === '' && statusCode !== STATUS_ERROR && !(code < 0)) return ['ok'];

  const message = fault.message.slice(0, 200);
  if (errorType === 'timeout' || TIMEOUT_TYPE.test(fault.type))
    return [isClient ? 'client_timeout' : 'timeout'];
  if (isClient && OWN_TIMEOUT.test(message)) return ['client_timeout'];
  if (errorType === 'cancelled') return ['cancelled', !isClient];
  if (CANCEL_TYPE.test(fault.type)) return ['cancelled', true];
  if (isClient && (OWN_ABORT.test(message) || fault.type === 'AbortError')) return ['cancelled'];
  if (errorType === 'connection_closed') return isClient ? ['lost'] : ['disconnected', true];
  return ['error'];
}

/** Decides how a request ended, as far as this one span can tell. The span's name plays no part. */
export function classify(span: OtlpSpan, match: DialectMatch): Classification {
  const fault = faultOf(span, match);
  const [outcome, unexplained = false] = outcomeOf(span, match, fault);
  if (outcome === 'ok') return { outcome, unexplained, error: null };
  const error = match.dialect.hidesArguments
    ? scrub(fault.message)
    : foreignError(fault.thrown, fault.message);
  return { outcome, unexplained, error: error || null };
}
