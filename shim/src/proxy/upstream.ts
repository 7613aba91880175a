/** The one server that the proxy reaches. A request gives only a path, which is never read as an address. */
import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import { isRequest, type Message } from '../core/messages.js';
import { MirroredHeaders } from '../wrap/mirrored-headers.js';
import { HttpResponse, messageIn } from '../wrap/response.js';
import { bytesOf } from './bodies.js';
import { type HeaderList, headersForOwn } from './headers.js';
import { portOf, withoutBrackets } from './settings.js';

export const MAX_HEADER_BYTES = 64 * 1024;
/** TCP probes notice a peer that has vanished, without limiting how long a live one may stay quiet. */
export const TCP_PROBE_MS = 60_000;
// This closes only idle connections. Some servers do so after 2 s, and a call that is sent just then is lost.
const IDLE_MS = 1_500;
const ATTEMPT_MS = 2_000;

/** Where a caller's request went, and with which headers. */
export interface Target {
  path: string;
  headers: HeaderList;
}

export interface OwnAnswer {
  response: HttpResponse;
  reply?: Message;
}

export class Upstream {
  readonly #address: { host: string; port: number };
  readonly #client: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #mirrored = new MirroredHeaders();

  constructor(readonly url: URL) {
    this.#address = { host: withoutBrackets(url.hostname), port: portOf(url) };
    this.#client = url.protocol === 'https:' ? https : http;
    this.#agent = new this.#client.Agent({
      keepAlive: true,
      keepAliveMsecs: TCP_PROBE_MS,
      keepAliveInitialDelay: TCP_PROBE_MS,
      timeout: IDLE_MS,
      autoSelectFamilyAttemptTimeout: ATTEMPT_MS,
    });
  }

  request(method: string | undefined, { path, headers }: Target, signal?: AbortSignal): ClientRequest {
    const { host, port } = this.#address;
    return this.#client.request({
      host,
      port,
      method,
      path,
      headers,
      signal,
      agent: this.#agent,
      maxHeaderSize: MAX_HEADER_BYTES,
    });
  }

  /** Sends one of the proxy's own messages as a caller would, and reads the reply if it is a request. */
  async send(message: Message, like: Target, signal: AbortSignal): Promise<OwnAnswer> {
    const body = bytesOf(message);
    const own = { ...this.#mirrored.of(message), 'content-length': String(body.length) };
    const target = { path: like.path, headers: headersForOwn(like.headers, own) };
    const response = new HttpResponse(
      await new Promise<IncomingMessage>((resolve, reject) =>
        this.request('POST', target, signal).on('response', resolve).on('error', reject).end(body),
      ),
    );
    if (isRequest(message) && response.ok)
      for await (const event of response.events()) {
        const reply = messageIn(event) as Message | undefined;
        if (reply?.id === message.id && reply.method === undefined) return { response, reply };
      }
    response.discard();
    return { response };
  }

  isListening(): Promise<boolean> {
    return new Promise((resolve) => {
      const socket = connect({ ...this.#address, timeout: ATTEMPT_MS });
      const end = (listens: boolean) => (): void => resolve(socket.destroy() && listens);
      socket.on('connect', end(true)).on('error', end(false)).on('timeout', end(false));
    });
  }
}
