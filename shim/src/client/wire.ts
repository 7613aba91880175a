/** Links a call to its span at the transport, after the SDK and the application's tracer have added their own context. */
import { trace } from '@opentelemetry/api';
import { ATTR, ROLE, TOOL_CALL } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import type { Call } from '../core/call.js';
import { addMeta, type Message } from '../core/messages.js';
import { linkingMeta } from '../core/trace-context.js';
import { warnOfSdkChange } from '../sdk/internals.js';
import type { Transport } from '../sdk/shapes.js';
import { safely } from '../warn.js';

/** The SDKs copy a request's parameters, with this key, into each round of the call. */
const CALL = Symbol('tailwatch-mcp call');

/** A tool call on the wire, where it takes one request for each round if the server asks for input. */
export class OutgoingCall {
  readonly #callersSpan = trace.getActiveSpan();
  #forgetRound?: () => void;

  constructor(
    readonly call: Call,
    /** The server must not be pointed at a span that is never exported. */
    private readonly isExported: boolean,
  ) {}

  tag(message: Message): Message {
    return { ...message, params: { ...message.params, [CALL]: this } };
  }

  /** Returns the parameters to send. */
  roundBegan(params: object, forgetRound: () => void): object {
    this.#forgetRound?.();
    this.#forgetRound = forgetRound;
    this.call.deadline?.start();
    if (!this.isExported) return params;
    // A span that began after the caller's is the SDK's own span of this request.
    const active = trace.getActiveSpan();
    if (active !== this.#callersSpan) active?.setAttribute(ATTR.role, ROLE.duplicate);
    return addMeta(params, linkingMeta(params, this.call.span));
  }

  end(): void {
    this.#forgetRound?.();
    this.call.deadline?.detach();
  }
}

const hooked = new WeakSet<Transport>();

/** The transport must be connected, so that the SDK has set its callbacks. */
export function hookTransport(transport: Transport | undefined): void {
  if (!transport || hooked.has(transport)) return;
  hooked.add(transport);
  const rounds = new Map<unknown, OutgoingCall>();
  const send = transport.send.bind(transport);
  const { onmessage } = transport;

  transport.send = (message: Message, options) => {
    if (message.method !== TOOL_CALL) return send(message, options);
    const { [CALL]: call, ...params } = (message.params ?? {}) as { [CALL]?: OutgoingCall; task?: unknown };
    if (!call) {
      if (!params.task) warnOfSdkChange('client.request');
      return send(message, options);
    }
    rounds.set(message.id, call);
    const traced = safely(() => call.roundBegan(params, () => rounds.delete(message.id)));
    return send({ ...message, params: traced ?? params }, options);
  };
  transport.onmessage = (message, extra) => {
    // The time that the caller takes to give input is not the server's.
    if (field(message, 'result', 'resultType') === 'input_required')
      rounds.get(message.id)?.call.deadline?.stop();
    onmessage?.call(transport, message, extra);
  };
}
