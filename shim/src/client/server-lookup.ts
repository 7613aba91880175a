/** Finds the name that a client's server reports under, so that the spans and circuits of both sides meet. */
import { META } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import { nameOfCommand, nameOfUrl } from '../address.js';
import { hasControl } from '../core/control/bounds.js';
import { type Control, controlFor } from '../core/control/control.js';
import { addMeta, type Message } from '../core/messages.js';
import { hasAuto } from '../core/policy.js';
import { monitorFor } from '../core/registry.js';
import { callerOf, ownNameOf, type PeerInfo, type TransportKind } from '../core/request.js';
import { tunerFor } from '../core/tuner.js';
import { processWide } from '../process-wide.js';
import type { Target } from '../sdk/internals.js';
import type { Client } from '../sdk/shapes.js';
import { safely } from '../warn.js';
import { breakerFor, type ServerBreaker } from './availability.js';
import type { ClientOptions } from './options.js';
import type { ClientTraits } from './traits.js';

type Identity = { name?: string; environment?: string };

const MAX_ADDRESSES = 1_000;
const ASK_IDENTITY_MS = 1_000;
/** By address, so that a failure to reconnect counts against the server that used to answer there. */
const identities = processWide('addresses', () => new Map<string, Identity>());
/** The breakers of addresses whose servers have not yet given their names. */
const provisional = processWide('provisional breakers', () => new Map<string, ServerBreaker>());

function remember<Value>(byAddress: Map<string, Value>, key: string, value: Value): void {
  if (byAddress.has(key) || byAddress.size < MAX_ADDRESSES) byAddress.set(key, value);
}

function addressOf(target: Target | undefined): { key: string; name: string; kind: TransportKind } {
  if (!target) return { key: '', name: 'unnamed', kind: 'other' };
  if (target instanceof URL) return { key: target.href, name: nameOfUrl(target), kind: 'http' };
  const { command, args } = target;
  return { key: JSON.stringify([command, args]), name: nameOfCommand(command, args), kind: 'stdio' };
}

export class ServerLookup {
  address: ReturnType<typeof addressOf>;
  #breaker?: ServerBreaker;
  /** What the server's shim said. It is empty if a reply said nothing, and `undefined` before any reply. */
  #identity?: Identity;
  #asked?: Promise<unknown>;

  constructor(
    private readonly client: Client,
    public options: ClientOptions,
    private readonly traits: ClientTraits,
  ) {
    this.address = addressOf(traits.targetOf(client.transport));
  }

  get caller(): PeerInfo {
    return callerOf(this.traits.clientInfo(), this.options.agent);
  }

  configure(options: ClientOptions): void {
    this.options = options;
    this.#breaker = undefined;
    if (this.client.getServerVersion()) this.breaker();
  }

  connecting(transport: object): void {
    this.address = addressOf(this.traits.targetOf(transport));
    this.#breaker = this.#identity = this.#asked = undefined;
  }

  /** Sends a request. Until the server's identity is known, it asks for that too, and hides the answer from the caller. */
  async identify(message: Message, send: (message: Message) => Promise<unknown>): Promise<unknown> {
    if (this.#identity) return send(message);
    const result = await send({ ...message, params: addMeta(message.params, { [META.identity]: true }) });
    const meta = field(result, '_meta') as Record<string, unknown> | undefined;
    const said = meta?.[META.identity];
    if (meta && said !== undefined) {
      delete meta[META.identity];
      if (Object.keys(meta).length === 0) delete (result as { _meta?: object })._meta;
    }
    // A wrapper passes the handshake on unmarked, so only a later reply shows that there is nothing to learn.
    if (said === undefined && message.method === 'initialize') return result;
    this.#identity = { name: textField(said, 'name'), environment: textField(said, 'environment') };
    this.#breaker = undefined;
    if (message.method !== 'initialize') safely(() => this.breaker());
    return result;
  }

  /**
   * Asks once for the identity, if overrides depend on it and no reply has told it. The guess could be a server in another
   * environment, whose open circuit would refuse every call that could correct it.
   */
  askIdentity(request: Client['request']): Promise<unknown> | undefined {
    const { options, traits, client } = this;
    const isKnown =
      this.#identity ?? identities.get(this.address.key) ?? (options.name && options.environment);
    if (isKnown || !hasControl(options) || !client.transport) return undefined;
    const args = traits.ownRequestArgs?.(ASK_IDENTITY_MS);
    if (!args) return undefined;
    const send = (message: Message): Promise<unknown> => request(message, ...args);
    return (this.#asked ??= this.identify({ method: 'tools/list' }, send).catch(() => {}));
  }

  /** The server's overrides, if the options opt in. */
  control(): Control | undefined {
    if (!hasControl(this.options)) return undefined;
    const breaker = this.breaker();
    const control = controlFor({ monitor: breaker.monitor, options: this.options });
    if (control) breaker.obey(control);
    return control;
  }

  /** The breaker and monitor for the best name that is known so far. */
  breaker(): ServerBreaker {
    if (this.#breaker) return this.#breaker;
    const [{ key, name: fallback, kind }, identity] = [this.address, this.#identity];
    const own = ownNameOf(this.client.getServerVersion());
    const known = identity ? { ...identity, name: identity.name ?? own } : identities.get(key);
    if (identity && known && key) remember(identities, key, known);
    const caller = this.caller.name ?? 'unnamed';
    const monitor = monitorFor({ ...known, name: known?.name ?? own ?? fallback, caller }, this.options);
    const breaker = (this.#breaker = breakerFor(monitor));
    // A server that is known only by its address has no overrides or advice to ask for.
    if (this.options.name ?? known?.name ?? own) {
      this.control();
      if (hasAuto(this.options)) tunerFor({ monitor, options: this.options });
    }
    // Without a breaker or overrides a client has no live state, and so sends no heartbeats.
    if (this.options.breaker || hasControl(this.options)) monitor.connected(kind);
    const earlier = provisional.get(key);
    if (earlier !== breaker && (identity || own !== undefined)) earlier?.forgetUnlessConfirmed();
    if (identity) provisional.delete(key);
    else remember(provisional, key, breaker);
    breaker.confirmed ||= !!identity;
    return breaker;
  }
}
