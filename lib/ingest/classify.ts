import { ATTR, CALLER_ERROR_CODES, OUTCOMES, type Outcome } from '../../shim/src/conventions';
import { KIND, type OtlpSpan, STATUS_ERROR } from '../otlp/span';
import { oneOf, text } from './values';

export interface Classification {
  outcome: Outcome;
  /** The caller left and gave no reason. */
  unexplained: boolean;
}

/** How a request ended, as far as this one span can tell. Names of spans play no part. */
export function classify({ attributes, kind, statusCode }: OtlpSpan): Classification {
  const stated = oneOf(attributes, ATTR.outcome, OUTCOMES);
  if (stated) return { outcome: stated, unexplained: attributes.get(ATTR.unexplained) === true };

  const isClient = kind === KIND.client;
  const errorType = text(attributes, ATTR.errorType).trim().toLowerCase();
  const code = text(attributes, ATTR.rpcCode) || errorType;
  if (errorType === 'timeout')
    return { outcome: isClient ? 'client_timeout' : 'timeout', unexplained: false };
  if (errorType === 'cancelled') return { outcome: 'cancelled', unexplained: !isClient };
  if (errorType === 'connection_closed') return { outcome: 'disconnected', unexplained: !isClient };
  // The conventions leave a server span's status unset when the caller is at fault.
  if (CALLER_ERROR_CODES.has(Number(code))) return { outcome: 'caller_error', unexplained: false };
  const failed = errorType !== '' || statusCode === STATUS_ERROR || Number(code) < 0;
  return { outcome: failed ? 'error' : 'ok', unexplained: false };
}
