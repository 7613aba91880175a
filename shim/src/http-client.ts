import http, { type AgentOptions, type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { field } from '../../protocol/fields.js';
import { Agents } from '../../protocol/outbound/agents.js';
import { type HttpProxy, proxyRefusal } from '../../protocol/outbound/choose-proxy.js';
import { MAX_DELAY_MS } from './checks.js';

// TCP probes notice a peer that has vanished, without limiting how long a live one may stay quiet.
const PROBE_MS = 60_000;
const SLOW_CONNECT_MS = 30_000;

interface Outgoing extends Pick<RequestOptions, 'method' | 'headers' | 'ca' | 'cert' | 'key'> {
  proxy?: HttpProxy;
  body?: Uint8Array;
  signal: AbortSignal;
  /** The request does not keep the process alive. */
  unref?: boolean;
  /** It fails if its socket has not connected by then. */
  connectMs?: number;
}

/** Node gives each of a name's addresses but the last only 250 ms, which a distant server cannot meet. */
const hitAttemptTimeout = (error: unknown): boolean =>
  error instanceof AggregateError && error.errors.some((each) => field(each, 'code') === 'ETIMEDOUT');

/** Makes requests that only their signal ends. `fetch` gives up after 10 s of connecting or 300 s of silence. */
export class HttpClient {
  readonly #agents: Agents;

  constructor(options?: AgentOptions) {
    this.#agents = new Agents({ keepAlive: true, ...options });
  }

  async request(url: URL, { body, unref, connectMs, proxy, ...options }: Outgoing): Promise<IncomingMessage> {
    const [{ request }, agent] = [url.protocol === 'https:' ? https : http, this.#agents.for(url, proxy)];
    const attempt = (connecting?: object): Promise<IncomingMessage> =>
      new Promise((resolve, reject) => {
        // Without a timeout of its own, a request through a proxy would have the agent's limit on idling.
        request(url, { ...options, ...connecting, agent, timeout: MAX_DELAY_MS }, resolve)
          .on('socket', (socket) => {
            socket.setKeepAlive(true, PROBE_MS);
            if (unref) socket.unref();
            if (connectMs && socket.connecting)
              setTimeout(() => socket.connecting && socket.destroy(), connectMs).unref();
          })
          .on('error', reject)
          .end(body);
      });
    const response = await attempt().catch((error: unknown) => {
      if (!hitAttemptTimeout(error)) throw error;
      return attempt({ autoSelectFamilyAttemptTimeout: SLOW_CONNECT_MS });
    });
    if (!proxy || response.statusCode !== 407) return response;
    response.destroy();
    throw proxyRefusal(proxy, response.statusCode);
  }
}
