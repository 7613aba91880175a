/** Words a probe's failure. No word is the server's or an error's own, since either can quote a secret. */
import { ProtocolError } from '@modelcontextprotocol/client';
import { PROXY_FAILED } from '../../../protocol/outbound/choose-proxy';
import { REFUSED } from '../../alerts/message/address';
import { innermost } from '../../model/errors';
import type { ProbeFailure } from '../../store/db/probe-schema';

/** A failure that is already in words. */
export class ProbeError extends Error {
  constructor(
    readonly kind: ProbeFailure['kind'],
    reason: string,
    readonly status?: number,
  ) {
    super(reason);
  }
}

const UNTRUSTED = 'its certificate is not from a trusted authority';
const BY_CODE: Record<string, [ProbeFailure['kind'], string]> = {
  [REFUSED]: ['refused', 'its address is link-local, which is refused'],
  ECONNREFUSED: ['refused', 'the connection was refused'],
  ENOTFOUND: ['dns', 'DNS does not know its name'],
  EAI_AGAIN: ['dns', 'DNS gave no answer for its name'],
  ECONNRESET: ['network', 'the connection broke before the answer'],
  EPIPE: ['network', 'the connection broke before the answer'],
  EHOSTUNREACH: ['network', 'its host cannot be reached'],
  ENETUNREACH: ['network', 'its network cannot be reached'],
  ETIMEDOUT: ['timeout', 'the connection timed out'],
  EPROTO: ['tls', 'TLS failed: no secure connection could be made, so check that the port serves https'],
  CERT_HAS_EXPIRED: ['tls', 'TLS failed: its certificate has expired'],
  CERT_NOT_YET_VALID: ['tls', 'TLS failed: its certificate is not valid yet'],
  ERR_TLS_CERT_ALTNAME_INVALID: ['tls', 'TLS failed: its certificate is for another name'],
  DEPTH_ZERO_SELF_SIGNED_CERT: ['tls', 'TLS failed: its certificate is self-signed'],
  SELF_SIGNED_CERT_IN_CHAIN: ['tls', `TLS failed: ${UNTRUSTED}`],
  UNABLE_TO_GET_ISSUER_CERT_LOCALLY: ['tls', `TLS failed: ${UNTRUSTED}`],
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: ['tls', `TLS failed: ${UNTRUSTED}, or its chain is incomplete`],
};

/** Takes an error of a socket or an HTTP request. */
export function networkError(error: unknown): ProbeError {
  const { code = 'unknown', message } = innermost(error) as NodeJS.ErrnoException;
  if (code === PROXY_FAILED) return new ProbeError('network', message);
  const known = BY_CODE[code];
  if (known) return new ProbeError(...known);
  if (code.startsWith('EAI_')) return new ProbeError('dns', `DNS failed (${code})`);
  if (code.startsWith('HPE_')) return badAnswer('it is not HTTP');
  if (/CERT|TLS|SSL/.test(code)) return new ProbeError('tls', `TLS failed (${code})`);
  return new ProbeError('network', `the connection failed (${code})`);
}

export const badAnswer = (why: string): ProbeError => new ProbeError('bad_answer', `bad answer: ${why}`);

export function statusError(status: number, step: string): ProbeError {
  if (status === 401 || status === 403)
    return new ProbeError('unauthorized', `HTTP ${status}: the probe's credentials are missing or refused`);
  const redirect = status < 400 ? ', a redirect that is not followed' : '';
  return new ProbeError('http', `HTTP ${status} in answer to ${step}${redirect}`, status);
}

/** Takes what the SDK threw while it waited for `step`. */
export function answerError(error: unknown, step: string): ProbeError {
  if (error instanceof ProbeError) return error;
  const isRefusal = error instanceof ProtocolError && Number.isInteger(error.code);
  return badAnswer(isRefusal ? `${step} ended in error ${error.code}` : `${step} got no valid MCP reply`);
}
