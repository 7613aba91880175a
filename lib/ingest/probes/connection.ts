/** A probe's HTTP: a `fetch` for the SDK that obeys the channels' rules on addresses, and owns its sockets. */
import { lookup } from 'node:dns';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { Readable } from 'node:stream';
import type { FetchLike } from '@modelcontextprotocol/client';
import { Agents } from '../../../protocol/outbound/agents';
import { type HttpProxy, proxyFor, proxyRefusal } from '../../../protocol/outbound/choose-proxy';
import { guardedLookup, guardedProxying, isRefusedHost, REFUSED } from '../../alerts/message/address';
import { formatBytes } from '../../model/format';
import { badAnswer, networkError, type ProbeError } from './failure';

const MAX_BYTES = 8e6;
const NO_BODY = [204, 205, 304];

/**
 * Why a probe of `home` may not go to `target`, if it may not. Every request passes here, also after a redirect, so the
 * probe's secrets reach no other host or port. An upgrade to https between the usual ports is the same server.
 */
export function refusalOf(home: URL, target: URL): ProbeError | undefined {
  if (isRefusedHost(target.hostname)) return networkError({ code: REFUSED });
  const isUpgrade = target.protocol === 'https:' && !home.port && target.host === home.host;
  return target.origin === home.origin || isUpgrade ? undefined : badAnswer('it points to another address');
}

export class Connection {
  /** Every session that the server has opened. Some open one even for a request that they refuse. */
  readonly sessions = new Set<string>();
  /** The HTTP status of the newest answer. */
  status?: number;
  readonly #agents = new Agents({ keepAlive: true }, (host) => guardedProxying(this.lookUp)(host));
  #bytes = 0;
  #isClosed = false;

  /** `onFault` hears of a failure below MCP, which the SDK would wrap or wait out. */
  constructor(
    private readonly home: URL,
    private readonly headers: Record<string, string>,
    private readonly onFault: (fault: ProbeError) => void = () => {},
    private readonly lookUp: typeof lookup = lookup,
  ) {}

  /** It follows no redirect itself. The SDK follows those that keep the origin and the method. */
  readonly fetch: FetchLike = async (url, init = {}) => {
    const target = new URL(url);
    const refusal = refusalOf(this.home, target);
    if (refusal) throw this.#fail(refusal);
    if (this.#isClosed) throw new Error('the probe is over');
    const proxy = this.#proxyFor(target);
    const request = (target.protocol === 'https:' ? https : http).request(target, {
      method: init.method,
      headers: { ...this.headers, ...Object.fromEntries(new Headers(init.headers)) },
      agent: this.#agents.for(target, proxy),
      lookup: guardedLookup(this.lookUp),
    });
    request.on('error', (error) => this.#fail(networkError(error))).end(init.body);
    const [response] = (await once(request, 'response')) as [http.IncomingMessage];
    response.on('error', () => {});

    const { statusCode: status = 0, headersDistinct } = response;
    if (proxy && status === 407) throw this.#fail(networkError(proxyRefusal(proxy, status)));
    this.status = status;
    for (const session of headersDistinct['mcp-session-id'] ?? []) this.sessions.add(session);
    const headers = Object.entries(headersDistinct).map(([name, values]) => [name, values!.join(', ')]);
    if (NO_BODY.includes(status)) response.resume();
    const body = NO_BODY.includes(status) ? null : Readable.toWeb(Readable.from(this.#read(response)));
    return new Response(body as ReadableStream | null, { status, headers: headers as [string, string][] });
  };

  close(): void {
    this.#isClosed = true;
    this.#agents.destroy();
  }

  async *#read(response: http.IncomingMessage): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of response as AsyncIterable<Buffer>) {
        this.#bytes += chunk.length;
        if (this.#bytes > MAX_BYTES)
          return void this.#fail(badAnswer(`it is over ${formatBytes(MAX_BYTES)}`));
        yield chunk;
      }
    } catch (error) {
      // The SDK drops a stream that it has no more use for, which is no fault of the server's.
      if (response.errored === error) this.#fail(networkError(error));
    }
  }

  #proxyFor(target: URL): HttpProxy | undefined {
    try {
      return proxyFor(target, process.env);
    } catch (error) {
      throw this.#fail(networkError(error));
    }
  }

  #fail(fault: ProbeError): ProbeError {
    if (!this.#isClosed) this.onFault(fault);
    return fault;
  }
}
