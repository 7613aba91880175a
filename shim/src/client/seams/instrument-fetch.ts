import { parseJson } from '../../../../protocol/fields.js';
import { getOrCreate, limitSize } from '../../collections.js';
import { isMessage, isRequest } from '../../core/messages.js';
import { checkClientOptions, type ClientOptions } from '../options.js';
import { FetchConnection, hasEvents, type Outgoing } from './fetch-connection.js';

const MAX_CONNECTIONS = 1_000;
const SESSION_HEADER = 'mcp-session-id';

/** Mastra passes a third argument, which the application's own `fetch` may want. */
export type GuardedFetch = (
  input: string | URL | Request,
  init?: RequestInit,
  context?: unknown,
) => Promise<Response>;
type AnyFetch = (url: never, init: never, context: never) => Promise<Response>;

/** Finds the connection that a request belongs to, by its address and session. */
class Connections {
  readonly #byKey = new Map<string, FetchConnection>();
  /** A client that follows redirects itself sends each request to both addresses. */
  readonly #redirects = new Map<string, string>();

  constructor(private readonly create: (url: URL) => FetchConnection) {}

  #keyOf(url: URL, session: string | null): string {
    return `${this.#redirects.get(url.href) ?? url.href} ${session ?? ''}`;
  }

  /** The connection that was used longest ago is the first to be dropped. */
  put(url: URL, session: string | null, connection: FetchConnection): FetchConnection {
    const key = this.#keyOf(url, session);
    this.#byKey.delete(key);
    limitSize(this.#byKey.set(key, connection), MAX_CONNECTIONS);
    return connection;
  }

  get(url: URL, session: string | null): FetchConnection {
    const key = this.#keyOf(url, session);
    return this.put(
      url,
      session,
      getOrCreate(this.#byKey, key, () => this.create(url)),
    );
  }

  /** A handshake begins another session, unless the server is an old SSE one, whose stream has done that. */
  forHandshake(url: URL): FetchConnection {
    const known = this.#byKey.get(this.#keyOf(url, null));
    return known?.isOldSse ? known : this.create(url);
  }

  end(url: URL, session: string | null): void {
    const key = this.#keyOf(url, session);
    this.#byKey.get(key)?.close();
    this.#byKey.delete(key);
  }

  noteRedirect(url: URL, { status, headers }: Response): void {
    const location = status >= 300 && status < 400 && headers.get('location');
    if (!location || !URL.canParse(location, url.href)) return;
    limitSize(this.#redirects.set(url.href, new URL(location, url).href), MAX_CONNECTIONS);
  }
}

/**
 * Does for a `fetch` what `instrumentClient` does for a client, where a framework takes a `fetch` but keeps its client
 * to itself. Requests that are not MCP's pass untouched. `inner` is the application's own `fetch`, if it has one.
 */
export function instrumentFetch(options: ClientOptions = {}, inner?: AnyFetch): GuardedFetch {
  if (typeof options === 'function' || (inner !== undefined && typeof inner !== 'function'))
    throw new TypeError(
      'tailwatch-mcp: instrumentFetch() takes the options first, and then your own fetch if you have one',
    );
  checkClientOptions(options);
  const create = (url: URL): FetchConnection => new FetchConnection(url, options, !inner);
  const connections = new Connections(create);

  async function post(outgoing: Outgoing, session: string | null): Promise<Response> {
    const { url, init } = outgoing;
    const message = typeof init.body === 'string' ? parseJson(init.body) : undefined;
    if (!isMessage(message)) return outgoing.fetch();
    if (!isRequest(message)) return connections.get(url, session).tell(message, outgoing);
    if (message.method !== 'initialize') return connections.get(url, session).ask(message, outgoing);
    const connection = connections.forHandshake(url);
    const response = await connection.ask(message, outgoing);
    if (response.ok) connections.put(url, response.headers.get(SESSION_HEADER), connection);
    return response;
  }

  async function get({ url, init, fetch }: Outgoing, session: string | null): Promise<Response> {
    const response = await fetch();
    if (!hasEvents(response)) return response;
    // Each stream of an old SSE server is a connection of its own, which no session header tells apart.
    const isKnown = session !== null || new Headers(init.headers).has('last-event-id');
    const connection = isKnown ? connections.get(url, session) : create(url);
    return connection.listen(response, init.signal, (address) => {
      if (URL.canParse(address, url.href)) connections.put(new URL(address, url), null, connection);
    });
  }

  return async (input, init, ...rest) => {
    const send = (given: RequestInit | undefined): Promise<Response> =>
      ((inner ?? globalThis.fetch) as (...args: unknown[]) => Promise<Response>)(input, given, ...rest);
    if (input instanceof Request || !init || init.signal?.aborted || !URL.canParse(String(input)))
      return send(init);
    const url = new URL(input);
    const outgoing: Outgoing = { url, init, fetch: (changes) => send({ ...init, ...changes }) };
    const session = new Headers(init.headers).get(SESSION_HEADER);
    const method = init.method?.toUpperCase() ?? 'GET';
    if (method === 'DELETE' && session !== null) connections.end(url, session);
    const response = await (method === 'POST'
      ? post(outgoing, session)
      : method === 'GET'
        ? get(outgoing, session)
        : send(init));
    if (method === 'POST') connections.noteRedirect(url, response);
    return response;
  };
}
