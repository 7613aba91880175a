import { CONNECT, META, TOOL_CALL } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import { NEW_CIRCUIT } from '../core/breaker.js';
import { Call, type CallTracker } from '../core/call.js';
import { endingOfHandshake, endingOfRelayed } from '../core/ending.js';
import { addMeta, type Message } from '../core/messages.js';
import { hasAuto, type Policy, policyFor } from '../core/policy.js';
import type { RequestFacts } from '../core/request.js';
import { ToolList } from '../core/tool-list.js';
import { answerForStandIn, withStandIn } from '../core/tasks/stand-in.js';
import { parentOfOutgoing } from '../core/trace-context.js';
import { tunedPolicy } from '../core/tuner.js';
import { WaitTools } from '../core/wait-tools.js';
import type { Client } from '../sdk/shapes.js';
import { safely } from '../warn.js';
import { endingOfThrow } from './ending.js';
import { raiseFetchLimits } from './fetch-limits.js';
import { limitsOf, type RequestOptions, sdkTimeoutOf } from './limits.js';
import type { ClientOptions } from './options.js';
import { ResultChecks } from './result-checks.js';
import { ServerLookup } from './server-lookup.js';
import { ClientTasks } from './tasks.js';
import type { ClientTraits } from './traits.js';
import { hookTransport, OutgoingCall } from './wire.js';

/** The client's adapter. It hooks an SDK's client, and runs each of its tool calls as a `Call`. */
export class ClientGuard {
  readonly server: ServerLookup;
  readonly #waitTools = new WaitTools();
  readonly #tools = new ToolList();
  readonly #resultChecks: ResultChecks;
  readonly #tasks = new ClientTasks(() => this.server.breaker().monitor);
  #closedByCaller = false;

  constructor(
    private readonly client: Client,
    options: ClientOptions,
    private readonly traits: ClientTraits,
  ) {
    this.server = new ServerLookup(client, options, traits);
    hookTransport(client.transport, this.#tools, this.#tasks);
    this.#resultChecks = new ResultChecks(client, this.#tools);
    const connect = client.connect.bind(client);
    const unnamed = client.request.bind(client);
    const request: Client['request'] = (message, ...rest) => unnamed(this.#named(message), ...rest);
    const close = client.close.bind(client);
    client.connect = (transport, given) =>
      this.#connect(transport, () => connect(transport, given), given?.signal);
    client.close = () => {
      this.#closedByCaller = true;
      return close();
    };
    client.request = async (message, ...rest) => {
      // SDK 1.x takes a result schema before the options, and 2.x may.
      const at = ['~standard', '_def', '_zod'].some((key) => field(rest[0], key)) ? 1 : 0;
      const given = rest[at] as RequestOptions | undefined;
      if (message.method === TOOL_CALL) {
        const identified = safely(() => this.server.askIdentity(request));
        if (identified) await identified;
        const result = await this.#callTool(message, given, (tagged, options) =>
          this.server.identify(tagged, (asked) => request(asked, ...rest.slice(0, at), options)),
        );
        return (given?.task ?? field(message.params, 'task')) ? withStandIn(result, 'client') : result;
      }
      const own = answerForStandIn(message, 'client');
      if (own?.error) throw Object.assign(new Error(), own.error);
      if (own) return own.result;
      if (message.method !== 'initialize' && message.method !== 'tools/list')
        return request(message, ...rest);
      this.#tools.asked(message);
      const result = await this.server.identify(message, (asked) => request(asked, ...rest));
      safely(() => this.#tools.answered(message, result));
      if (message.method === 'tools/list') safely(() => this.#waitTools.learn(result));
      return result;
    };
  }

  /** Reports a handshake that failed, or a transport that could not start. */
  failedToConnect(error: unknown, startedAt: number, signal?: AbortSignal): void {
    const ending = endingOfThrow(error, signal, false);
    const { breaker } = policyFor(this.server.options, '');
    const call = this.#begin({ method: CONNECT, startedAt }, { breaker });
    // A breaker never refuses a connection, but it counts one that failed.
    call.admit();
    call.end(['client_timeout', 'cancelled'].includes(ending.outcome) ? ending : endingOfHandshake(error));
  }

  /** The guard's own settings for a call to this tool, under any override. */
  policyOf(tool: string): Policy {
    const [{ options }, isWaitTool] = [this.server, this.#waitTools.has(tool)];
    const policy =
      (hasAuto(options) &&
        safely(() => tunedPolicy({ options, monitor: this.server.breaker().monitor }, tool, isWaitTool))) ||
      policyFor(options, tool, isWaitTool);
    return (
      safely(() => this.server.control()?.overrides.applyTo(policy, { options, tool, isWaitTool })) ?? policy
    );
  }

  /** The agent's name goes beside `clientInfo`, and not in it, since servers choose their behaviour by that. */
  #named(message: Message): Message {
    const { agent } = this.server.options;
    return agent?.trim()
      ? { ...message, params: addMeta(message.params, { [META.agent]: agent.trim() }) }
      : message;
  }

  #begin(
    facts: Pick<RequestFacts, 'method' | 'wait' | 'startedAt' | 'listing'>,
    policy: Policy,
    params?: object,
  ): Call {
    const first = this.server.breaker();
    const circuits: CallTracker['circuits'] = {
      admit: (...args) => first.update((all) => all.admit(...args)),
      record: (name, rules, call, now) => {
        // The reply may have given the server another name, whose breaker did not admit this call.
        const last = this.server.breaker();
        const epoch = last === first ? call.epoch : NEW_CIRCUIT.epoch;
        last.update((all) => all.record(name, rules, { ...call, epoch }, now));
      },
    };
    const request: RequestFacts = {
      ...facts,
      side: 'client',
      tool: textField(params, 'name'),
      args: field(params, 'arguments'),
      client: this.server.caller,
      serverVersion: textField(this.client.getServerVersion(), 'version'),
      transport: this.server.address.kind,
      parent: parentOfOutgoing(params),
    };
    const { spans, now, freezes } = first.monitor;
    return new Call({ spans, now, freezes, circuits }, request, policy);
  }

  async #connect(transport: object, connect: () => Promise<void>, signal?: AbortSignal): Promise<void> {
    // The SDK refuses a second transport, which is no fault of the server's.
    if (this.client.transport) return connect();
    this.server.connecting(transport);
    this.#tools.forget();
    this.#closedByCaller = false;
    const startedAt = performance.now();
    try {
      await connect();
      hookTransport(this.client.transport, this.#tools, this.#tasks);
      safely(() => this.server.breaker());
    } catch (error) {
      safely(() => this.failedToConnect(error, startedAt, signal));
      throw error;
    }
  }

  async #callTool(
    message: Message,
    given: RequestOptions | undefined,
    send: (message: Message, options?: RequestOptions) => Promise<unknown>,
  ): Promise<unknown> {
    const { transport } = this.client;
    // A call on a client that its owner has closed fails through no fault of the server's.
    if (this.#closedByCaller && !transport && this.client.getServerVersion()) return send(message, given);
    const tool = textField(message.params, 'name') ?? '';
    const wait = this.#waitTools.has(tool);
    // An agent may have been started for this one call.
    const answered = safely(() => this.server.control()?.poll?.firstAnswer());
    if (answered) await answered;
    const {
      timeoutMs: guardMs,
      maxCallerWaitMs,
      taskTimeoutMs,
      breaker,
      refusedForMs,
      isOverridden,
      auto,
      autoBounds,
      isTrial,
    } = this.policyOf(tool);
    const { isGuards, ...limits } = limitsOf(guardMs, given, this.traits.defaultTimeoutMs);
    // SDK 1.x moves `task` from the options into the request later on.
    const asSent = given?.task ? { ...message, params: { ...message.params, task: given.task } } : message;
    const call = safely(() =>
      this.#begin(
        { method: TOOL_CALL, wait, listing: this.#tools.asked(asSent) },
        {
          ...limits,
          maxCallerWaitMs,
          taskTimeoutMs,
          breaker,
          refusedForMs,
          isOverridden,
          ...(isGuards && { auto, autoBounds, isTrial }),
        },
        message.params,
      ),
    );
    if (!call) return send(message, given);

    const outgoing = new OutgoingCall(call, this.server.breaker().monitor.queue.exports);
    const sendAndSettle = async (signal: AbortSignal | undefined): Promise<unknown> => {
      hookTransport(transport, this.#tools, this.#tasks);
      if (transport && guardMs)
        safely(() => raiseFetchLimits(transport, guardMs + (maxCallerWaitMs ?? Infinity), this.traits));
      const options =
        guardMs || maxCallerWaitMs ? { ...given, timeout: sdkTimeoutOf(guardMs, given), signal } : given;
      try {
        const result = await send(outgoing.tag(message), options);
        safely(() => {
          this.#tools.answered(call.request, result);
          this.#resultChecks.settle(message.params, call, endingOfRelayed({ result }, call.request));
        });
        safely(() => this.#tasks.follow(call, result));
        return result;
      } catch (error) {
        safely(() =>
          call.settle(outgoing.blame(endingOfThrow(error, signal, this.#closedByCaller, call.request))),
        );
        throw error;
      }
    };
    try {
      let sent: Promise<unknown> | undefined;
      const reply = await call.run(given?.signal, (signal) => (sent = sendAndSettle(signal)));
      // A limit that the caller set ends in an exception with the SDK's timeout code, and not in a result.
      return await (isGuards || call.deadline?.passed === 'maxCallerWaitMs' ? reply : (sent ?? reply));
    } finally {
      safely(() => outgoing.end());
      safely(() => call.report());
    }
  }
}
