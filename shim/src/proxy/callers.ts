/** Tells callers apart, and remembers a bounded number of them, since many never end their sessions. */
import { createHash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { field } from '../../../protocol/fields.js';
import { getOrCreate, limitSize } from '../collections.js';
import { CANCEL_METHOD, type Message } from '../core/messages.js';
import { clientOf, type PeerInfo } from '../core/request.js';
import { ToolList } from '../core/tool-list.js';
import { type Carrier, Channel, type ChannelContext, type ChannelKind } from './channel.js';

/** An idle caller holds its list of tools, which can be large. Past this limit only its name is kept. */
const MAX_IDLE = 1_000;
const MAX_NAMES = 50_000;
const MAX_KEY_LENGTH = 100;
const SEVERAL: PeerInfo = {};

/** One of a caller's exchanges that is open, or may yet be resumed. */
export interface OpenExchange extends Carrier {
  readonly channel?: Channel;
}

/** A session, a stream of the old transport, or the requests without a session that look alike. */
export class Caller<Exchange extends OpenExchange> {
  readonly exchanges = new Set<Exchange>();
  readonly tools = new ToolList();
  /** The server has accepted one of its requests. Only then is it worth remembering. */
  isKnown = false;
  /** How many of its requests to end the session are under way. */
  deleting = 0;
  #channel?: Channel;

  constructor(
    private readonly context: ChannelContext,
    readonly key: string,
    readonly kind: ChannelKind,
    public client?: PeerInfo,
  ) {}

  channel(): Channel {
    if (this.kind === 'post') return new Channel(this.context, 'post', this);
    return (this.#channel ??= new Channel(this.context, this.kind, this));
  }

  /** Without a session, a cancel or an answer names only an id. It counts if just one open request can be meant. */
  overhear(message: Message): void {
    const isMeant = ({ awaited, channel }: Exchange): boolean =>
      message.method === CANCEL_METHOD
        ? awaited.has(field(message.params, 'requestId'))
        : message.method === undefined && !!channel?.questions?.has(message.id);
    const meant = [...this.exchanges].filter(isMeant);
    if (meant.length === 1) meant[0]!.channel?.overhear(message);
  }
}

const digest = (text: string): string => createHash('sha256').update(text).digest('base64');

const shortened = (key: string): string => (key.length > MAX_KEY_LENGTH ? digest(key) : key);

export const sessionKey = ({ url = '' }: IncomingMessage, id: string): string =>
  shortened(`${url.replace(/\/?(?:\?.*)?$/, '')} ${id}`);

// This key is a digest, so that no credential is held for longer than the requests that need it.
const lookAlikeKey = ({ url, headers, socket }: IncomingMessage): string =>
  digest(
    [
      url,
      socket.remoteAddress,
      headers['x-forwarded-for'],
      headers['user-agent'],
      headers.authorization,
      headers['x-api-key'],
      headers.cookie,
    ].join('\n'),
  );

export class Callers<Exchange extends OpenExchange> {
  readonly #active = new Map<string, Caller<Exchange>>();
  /** In both, the least recently used comes first. */
  readonly #idle = new Map<string, Caller<Exchange>>();
  readonly #names = new Map<string, PeerInfo>();

  constructor(private readonly context: ChannelContext) {}

  /** Adds an exchange to the caller that its request comes from. */
  enter(request: IncomingMessage, exchange: Exchange): Caller<Exchange> {
    const session = request.headers['mcp-session-id']?.toString();
    const key = session ? sessionKey(request, session) : lookAlikeKey(request);
    const caller = getOrCreate(
      this.#active,
      key,
      () =>
        this.#idle.get(key) ??
        new Caller(this.context, key, session ? 'session' : 'post', this.#names.get(key)),
    );
    this.#idle.delete(key);
    caller.exchanges.add(exchange);
    return caller;
  }

  leave(caller: Caller<Exchange>, exchange: Exchange): void {
    const { key, exchanges, client } = caller;
    exchanges.delete(exchange);
    if (exchanges.size > 0 || this.#active.get(key) !== caller) return;
    this.#active.delete(key);
    if (!caller.isKnown) return;
    limitSize(this.#idle.set(key, caller), MAX_IDLE);
    if (client) this.#remember(key, client);
  }

  /** The server has accepted an `initialize`, and perhaps begun a session. */
  introduced(caller: Caller<Exchange>, sessionsKey: string | undefined, clientInfo: unknown): void {
    const client = clientOf(clientInfo);
    if (sessionsKey) return this.#remember(sessionsKey, client);
    // Callers that look alike and give different names get none, since any one of those could be wrong.
    const { name, version } = caller.client ?? client;
    if (caller.client === SEVERAL || name !== client.name) caller.client = SEVERAL;
    else caller.client = version === client.version ? client : { name };
  }

  /** The session is over. */
  forget(caller: Caller<Exchange>): void {
    caller.isKnown = false;
    this.#names.delete(caller.key);
  }

  #remember(key: string, client: PeerInfo): void {
    this.#names.delete(key);
    limitSize(this.#names.set(key, client), MAX_NAMES);
  }
}
