import http from 'node:http';
import https from 'node:https';
import { finished } from 'node:stream/promises';
import { Agents } from '../../../protocol/outbound/agents';
import { PROXY_FAILED, proxyFor, proxyRefusal } from '../../../protocol/outbound/choose-proxy';
import { SECOND } from '../../model/time';
import { guardedLookup, guardedProxying, isRefusedHost, REFUSED } from './address';
import { SEND_TIMEOUT_MS } from './send-timeout';

const MAX_BODY_LENGTH = 8_192;

export interface Outgoing {
  url: string;
  headers?: Record<string, string>;
  /** JSON. Without it the request is a GET. */
  body?: string;
}

/**
 * `body` is the start of an answer that is not a success, and `proxy` the variable of a proxy that may have given it.
 * `wasSent` says that the whole request had gone out.
 */
export type SendResult =
  | { status: number; retryAfter?: string; body?: string; proxy?: string }
  | { failure: string; wasSent: boolean };

const FAILURES: Record<string, string> = {
  [REFUSED]: 'its address is link-local, which is refused',
  ABORT_ERR: `no answer in ${SEND_TIMEOUT_MS / SECOND} s`,
  ECONNREFUSED: 'the connection was refused',
  ENOTFOUND: 'its name is not known',
};

/** Only an error's code is used, since its message names the host, which may be a secret. A proxy's error has words of ours. */
const failure = (
  { code = 'the request failed', message = code }: Partial<NodeJS.ErrnoException>,
  wasSent = false,
): SendResult => ({
  failure: code === PROXY_FAILED ? message : (FAILURES[code] ?? code),
  wasSent,
});

/** Reads the start of a body. If that is not all of it, its last word is dropped, which may be part of a secret. */
async function startOf(response: http.IncomingMessage): Promise<string> {
  let body = '';
  response.setEncoding('utf8').on('data', (chunk: string) => {
    body += chunk;
    if (body.length > MAX_BODY_LENGTH) response.destroy();
  });
  await finished(response).catch(() => {});
  return response.complete && body.length <= MAX_BODY_LENGTH
    ? body
    : body.slice(0, body.lastIndexOf(' ', MAX_BODY_LENGTH) + 1);
}

/** Makes one request. It follows no redirect. */
export function send({ url, headers, body }: Outgoing, stopping?: AbortSignal): Promise<SendResult> {
  const target = new URL(url);
  if (isRefusedHost(target.hostname)) return Promise.resolve(failure({ code: REFUSED }));
  return new Promise<SendResult>((resolve) => {
    const proxy = proxyFor(target, process.env);
    const options = {
      method: body === undefined ? 'GET' : 'POST',
      headers: {
        'user-agent': 'Tailwatch',
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...headers,
      },
      agent: new Agents({}, guardedProxying()).for(target, proxy),
      lookup: guardedLookup(),
    };
    const request = (target.protocol === 'https:' ? https : http).request(target, options, (response) => {
      const head = { status: response.statusCode ?? 0, retryAfter: response.headers['retry-after'] };
      response.on('error', () => {});
      if (proxy && head.status === 407) resolve(failure(proxyRefusal(proxy, head.status)));
      if (head.status >= 300)
        return resolve(startOf(response).then((start) => ({ ...head, body: start, proxy: proxy?.variable })));
      resolve(head);
      response.resume();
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
    let wasSent = false;
    request.on('finish', () => (wasSent = true));
    request.on('error', (error: NodeJS.ErrnoException) => resolve(failure(error, wasSent))).end(body);
  }).catch((error: Error) => failure(error));
}
