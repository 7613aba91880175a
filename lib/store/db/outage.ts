/** Tells a database outage from a bug, since an outage is waited out and a bug is logged with its stack. */
import { innermost, RequestError } from '../../model/errors';

/** An outage is marked by a code, since each of Next's bundles has its own copy of a class. */
export const OUTAGE = 'DATABASE_UNAVAILABLE';

export const outage = (message: string): Error => Object.assign(new Error(message), { code: OUTAGE });

const CODES = [
  // SQLSTATE's classes: connection, sign-in, no such database, deadlock, resources, operator, system, corruption.
  /^(?:08|28|3D|40|53|57|58|XX)[\dA-Z]{3}$/,
  // Single codes: read-only, idle for too long, no privilege, and lock not available.
  /^(?:25006|25P0[34]|42501|55P03)$/,
  // The codes of the driver, TLS and the network.
  /^(?:CONNECT|QUERY_TIMEOUT|CANCEL_UNANSWERED|PROTOCOL_ERROR|AUTH|SASL_|SSL_|TLS_|ERR_(?:TLS|SSL)_)|CERT/,
  /^E(?:CONN|PIPE|TIMEDOUT|NOTFOUND|AI_|HOST|NET|ADDRNOTAVAIL)/,
];

export function isOutage(error: unknown): boolean {
  const code = (innermost(error) as { code?: unknown } | undefined)?.code;
  return code === OUTAGE || (typeof code === 'string' && CODES.some((pattern) => pattern.test(code)));
}

/** Decides how to answer a request that threw. Whatever is not the request's own fault is reported. */
export function asRequestError(error: unknown, report: (error: unknown) => void): RequestError {
  if (error instanceof RequestError) return error;
  report(error);
  return isOutage(error)
    ? new RequestError(503, 'the database is unavailable')
    : new RequestError(500, 'Tailwatch met a fault of its own, and its log has the details');
}
