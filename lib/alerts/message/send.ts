import http from 'node:http';
import https from 'node:https';
import { SECOND } from '../../model/time';
import { guardedLookup, isRefusedHost, REFUSED } from './address';

export const SEND_TIMEOUT_MS = 10 * SECOND;

export interface Outgoing {
  url: string;
  headers?: Record<string, string>;
  /** JSON. Without it the request is a GET. */
  body?: string;
}

export type SendResult = { status: number; retryAfter?: string } | { failure: string };

const FAILURES: Record<string, string> = {
  [REFUSED]: 'its address is link-local, which is refused',
  ABORT_ERR: `no answer in ${SEND_TIMEOUT_MS / SECOND} s`,
  ECONNREFUSED: 'the connection was refused',
  ENOTFOUND: 'its name is not known',
};

/** Only an error's code is used, since its message names the host, which may be a secret. */
const failure = (code = 'the request failed'): SendResult => ({ failure: FAILURES[code] ?? code });

/** Makes one request. It follows no redirect, and reads nothing of the answer but its head. */
export function send({ url, headers, body }: Outgoing, stopping?: AbortSignal): Promise<SendResult> {
  const target = new URL(url);
  if (isRefusedHost(target.hostname)) return Promise.resolve(failure(REFUSED));
  return new Promise((resolve) => {
    const options = {
      method: body === undefined ? 'GET' : 'POST',
      headers: {
        'user-agent': 'Tailwatch',
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...headers,
      },
      agent: false,
      lookup: guardedLookup(),
    };
    const request = (target.protocol === 'https:' ? https : http).request(target, options, (response) => {
      resolve({ status: response.statusCode ?? 0, retryAfter: response.headers['retry-after'] });
      response.on('error', () => {}).resume();
    });
    const abort = (code: string) => (): void =>
      void request.destroy(Object.assign(new Error(code), { code }));
    const timer = setTimeout(abort('ABORT_ERR'), SEND_TIMEOUT_MS).unref();
    const stop = abort('Tailwatch was stopping');
    stopping?.addEventListener('abort', stop);
    request.on('close', () => {
      clearTimeout(timer);
      stopping?.removeEventListener('abort', stop);
    });
    request.on('error', (error: NodeJS.ErrnoException) => resolve(failure(error.code))).end(body);
  });
}
