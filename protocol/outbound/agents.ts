/** Agents for `node:http` that reach an address directly or through a proxy. Nothing global is changed. */
import http, { type AgentOptions, type ClientRequest } from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { type HttpProxy, proxyError, proxyRefusal } from './choose-proxy.js';

/** Rejects if a host must not be reached. It runs before each new connection through a proxy. */
export type HostCheck = (host: string) => Promise<void>;

/** What both libraries' agents have. */
interface ProxyAgent extends http.Agent {
  connectOpts: object;
  connect(request: ClientRequest, options: { host: string }): Promise<Socket>;
}

/** What Node gives a request that is destroyed without a reason. */
const hungUp = (): Error => Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });

/**
 * Left alone, the libraries go on connecting for a request that has been destroyed, and pass a proxy's refusal or
 * failure off as that of the address behind it.
 */
function throughProxy(
  proxy: HttpProxy,
  isSecure: boolean,
  options: AgentOptions,
  check?: HostCheck,
): http.Agent {
  const Agent = isSecure ? HttpsProxyAgent : HttpProxyAgent;
  const agent = new Agent(proxy.origin, { ...options, headers: proxy.headers }) as unknown as ProxyAgent;
  const [connect, destroy] = [agent.connect.bind(agent), agent.destroy.bind(agent)];
  const connecting = new Set<ClientRequest>();

  agent.connect = async (request, target) => {
    const stop = new AbortController();
    const destroyRequest = request.destroy.bind(request);
    request.destroy = (error) => (stop.abort(error ?? hungUp()), destroyRequest(error));
    if (request.destroyed) stop.abort(hungUp());
    let status = 200;
    request.once('proxyConnect', ({ statusCode = 200 }: { statusCode?: number }) => (status = statusCode));
    connecting.add(request);
    try {
      await check?.(target.host);
      stop.signal.throwIfAborted();
      // The agent's timeout is for idle connections. The request's own limit covers the connecting.
      agent.connectOpts = { ...agent.connectOpts, timeout: undefined, signal: stop.signal };
      const socket = await connect(request, target).catch(
        ({ code = 'ECONNRESET' }: NodeJS.ErrnoException) => {
          stop.signal.throwIfAborted();
          if (status === 200) throw proxyError(proxy.variable, `cannot be reached (${code})`);
        },
      );
      if (!socket || status !== 200) throw proxyRefusal(proxy, status);
      return socket;
    } finally {
      connecting.delete(request);
      request.destroy = destroyRequest;
    }
  };
  agent.destroy = () => {
    for (const request of connecting) request.destroy();
    destroy();
  };
  return agent;
}

export class Agents {
  readonly #made = new Map<string, http.Agent>();

  constructor(
    private readonly options: AgentOptions = {},
    private readonly check?: HostCheck,
  ) {}

  /** An https request is tunnelled with CONNECT. A plain one is handed to the proxy, since many tunnel only to port 443. */
  for({ protocol }: URL, proxy: HttpProxy | undefined): http.Agent {
    const [key, isSecure] = [JSON.stringify([protocol, proxy]), protocol === 'https:'];
    const agent =
      this.#made.get(key) ??
      (proxy
        ? throughProxy(proxy, isSecure, this.options, this.check)
        : new (isSecure ? https : http).Agent(this.options));
    this.#made.set(key, agent);
    return agent;
  }

  destroy(): void {
    for (const agent of this.#made.values()) agent.destroy();
  }
}
