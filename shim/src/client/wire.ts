/** Meets a guarded call at the transport, where the SDK and the application's tracer have had their say. */
import { trace } from '@opentelemetry/api';
import { ATTR, ROLE, TOOL_CALL } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import type { CallSpan } from '../call-span.js';
import { reportLoss } from '../sdk/internals.js';
import type { Message, Transport } from '../sdk/shapes.js';
import { linkingMeta } from '../sdk/trace-context.js';
import { safely } from '../warn.js';
import type { Deadline } from './deadline.js';

/** The SDKs copy a request's parameters, with this key, into each round of the call. */
const CALL = Symbol('tailwatch-mcp call');

/** One tool call, which is several requests if the server asks for input. */
export class OutgoingCall {
  readonly #callersSpan = trace.getActiveSpan();
  #forgetRound?: () => void;

  constructor(
    /** None if it is not exported, since nothing may then point at it. */
    private readonly span: CallSpan | undefined,
    private readonly deadline: Deadline | undefined,
  ) {}

  tag<Params extends object>(params: Params | undefined): Params {
    return { ...params, [CALL]: this } as Params;
  }

  /** Returns the parameters to send. */
  roundBegan(params: object, forgetRound: () => void): object {
    this.#forgetRound?.();
    this.#forgetRound = forgetRound;
    this.deadline?.start();
    if (!this.span) return params;
    // A span that began on the way here is the SDK's own, of this very request.
    const active = trace.getActiveSpan();
    if (active !== this.#callersSpan) active?.setAttribute(ATTR.role, ROLE.duplicate);
    return { ...params, _meta: { ...(field(params, '_meta') as object), ...linkingMeta(params, this.span) } };
  }

  inputRequired(): void {
    this.deadline?.stop();
  }

  end(): void {
    this.#forgetRound?.();
    this.deadline?.end();
  }
}

const tapped = new WeakSet<Transport>();

/** Takes a transport that is connected. */
export function tap(transport: Transport | undefined): void {
  if (!transport || tapped.has(transport)) return;
  tapped.add(transport);
  const rounds = new Map<unknown, OutgoingCall>();
  const send = transport.send.bind(transport);
  const { onmessage } = transport;

  transport.send = (message: Message, options) => {
    if (message.method !== TOOL_CALL) return send(message, options);
    const { [CALL]: call, ...params } = (message.params ?? {}) as { [CALL]?: OutgoingCall; task?: unknown };
    if (!call) {
      if (!params.task) reportLoss('client.request');
      return send(message, options);
    }
    rounds.set(message.id, call);
    const traced = safely(() => call.roundBegan(params, () => rounds.delete(message.id)));
    return send({ ...message, params: traced ?? params }, options);
  };
  transport.onmessage = (message, extra) => {
    if (field(message, 'result', 'resultType') === 'input_required') rounds.get(message.id)?.inputRequired();
    onmessage?.call(transport, message, extra);
  };
}
