/** The core's side of any proxy, whose server is another process. An adapter only carries the messages. */
import { META, TOOL_CALL } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import { safely } from '../warn.js';
import type { Call } from './call.js';
import { Connection, type HttpRequest, type SendOptions } from './connection.js';
import { controlFor } from './control/control.js';
import { type CallEnding, endingOfRelayed } from './ending.js';
import { CANCEL_METHOD, cancelOf, type Message, ownReply } from './messages.js';
import type { InstrumentOptions } from './options.js';
import { monitorFor } from './registry.js';
import type { PeerInfo } from './request.js';
import type { MonitoredServer } from './server.js';
import { RemoteTaskAccess } from './tasks/remote-access.js';
import { linkingMeta } from './trace-context.js';
import { messageOf } from './upstream.js';
import { WaitTools } from './wait-tools.js';

// A server that honours a cancel never answers, so only so many calls that were cut off are remembered.
const MAX_CUT_OFF = 1_000;

export type ProxiedServer = MonitoredServer & { waitTools: WaitTools };

export interface ProxyOptions extends InstrumentOptions {
  /** The name of the agent that makes the calls. */
  agent?: string;
}

export function proxiedServer(info: PeerInfo, options: ProxyOptions, isChild = false): ProxiedServer {
  const [monitor, waitTools] = [monitorFor(info, options), new WaitTools()];
  controlFor({ monitor, options });
  return {
    side: 'proxy',
    isChild,
    agent: options.agent?.trim() || undefined,
    options,
    monitor,
    waitTools,
    info: () => info,
    isWaitTool: (tool) => waitTools.has(tool),
  };
}

export class ProxyConnection extends Connection<ProxiedServer> {
  /** The tool calls that the server is working on, by id. */
  readonly #forwarded = new Map<unknown, { call: Call; done: () => void }>();
  /** The calls that timed out or were cancelled, and that the server may still answer. */
  readonly #cutOff = new Map<unknown, Call>();
  readonly #taskAccess = new RemoteTaskAccess('proxy', (request) => this.link.toServer(request));

  fromCaller(message: Message, http?: HttpRequest): void {
    if (!this.questions.fromCaller(message)) return;
    const call = safely(() => this.receive(message, http));
    const { id, method, params } = message;
    const cancelled = method === CANCEL_METHOD && this.#stopFollowing(field(params, 'requestId'));
    if (cancelled) this.#rememberCutOff(field(params, 'requestId'), cancelled);
    if (call && this.answerItself(call, message)) return;
    if (call?.task && 'form' in call.task)
      call.task.accessTo = (taskId) => this.#taskAccess.to(taskId, params);
    // A second call with the same id passes unguarded, since its reply cannot be told from the first one's.
    if (!call || method !== TOOL_CALL || this.#forwarded.has(id)) return this.link.toServer(message);

    // The signal is the deadline's. A caller's cancel needs none, which spares each call an `AbortController`.
    const forward = (signal: AbortSignal | undefined): Promise<void> =>
      new Promise((resolve) => {
        // On a machine that stalls, a short deadline can pass before the call has left.
        if (signal?.aborted) return resolve(this.#rememberCutOff(id, call));
        this.#forwarded.set(id, { call, done: () => resolve(void this.#forwarded.delete(id)) });
        this.#cutOff.delete(id);
        signal?.addEventListener('abort', () => {
          if (this.#forwarded.get(id)?.call !== call) return;
          this.#rememberCutOff(id, this.#stopFollowing(id)!);
          this.link.toServer(cancelOf(message, messageOf(signal.reason)));
        });
        const { monitor, agent } = this.server;
        const link = params && monitor.queue.exports ? linkingMeta(params, call.span) : undefined;
        this.link.toServer(message, params && agent ? { ...link, [META.agent]: agent } : link);
      });
    // Only a refusal or a timeout has a result here. The server's replies go through `fromServer`, in their order.
    void call
      .run(undefined, forward, () => this.#cutOff.get(id) === call || this.release(call))
      .then((result) => (result ? this.send(ownReply(message, result)) : undefined));
  }

  fromServer(message: Message, options?: SendOptions): void {
    if (this.#taskAccess.takeReply(message)) return;
    const isReply = message.method === undefined;
    const forwarded = isReply ? this.#forwarded.get(message.id) : undefined;
    const late = isReply && !forwarded ? this.#cutOff.get(message.id) : undefined;
    safely(() => {
      forwarded?.call.settle(endingOfRelayed(message, forwarded.call.request));
      if (!late) return;
      this.#cutOff.delete(message.id);
      this.release(late);
      late.span.followUp(
        endingOfRelayed(message, late.request).outcome,
        this.server.monitor.now() - late.startedAt,
      );
    });
    // Once a limit has passed, the caller has had its one reply.
    if (!late?.deadline?.passed) void this.send(message, options);
    forwarded?.done();
  }

  override abandon(id: unknown, ending: CallEnding): void {
    super.abandon(id, ending);
    const forwarded = this.#forwarded.get(id);
    if (forwarded && !this.open.get(id)?.includes(forwarded.call)) this.#stopFollowing(id);
  }

  protected override settle(reply: Message): Call | undefined {
    const call = super.settle(reply);
    if (call?.request.method === 'tools/list') this.server.waitTools.learn(reply.result);
    return call;
  }

  /** The server may work on, but a proxy cannot see for how long. */
  #stopFollowing(id: unknown): Call | undefined {
    const forwarded = this.#forwarded.get(id);
    safely(() => forwarded?.call.workEnded('lost'));
    forwarded?.done();
    return forwarded?.call;
  }

  #rememberCutOff(id: unknown, call: Call): void {
    this.#cutOff.set(id, call);
    for (const [oldest, forgotten] of this.#cutOff) {
      if (this.#cutOff.size <= MAX_CUT_OFF) break;
      this.#cutOff.delete(oldest);
      this.release(forgotten);
    }
  }
}
