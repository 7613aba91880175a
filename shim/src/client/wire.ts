/** Links a call to its span at the transport, after the SDK and the application's tracer have added their own context. */
import { trace } from '@opentelemetry/api';
import { ATTR, ROLE, TOOL_CALL } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import { limitSize } from '../collections.js';
import type { Call } from '../core/call.js';
import type { Wait } from '../core/call-clock.js';
import type { CallEnding } from '../core/ending.js';
import { addMeta, CANCEL_METHOD, isRequest, type Message } from '../core/messages.js';
import { Questions } from '../core/questions.js';
import type { ToolList } from '../core/tool-list.js';
import { taskFormOf } from '../core/task-protocol.js';
import { linkingMeta } from '../core/trace-context.js';
import { warnOfSdkChange } from '../sdk/internals.js';
import type { Transport } from '../sdk/shapes.js';
import { safely } from '../warn.js';
import type { ClientTasks } from './tasks.js';

/** The SDKs copy a request's parameters, with this key, into each round of the call. */
const CALL = Symbol('tailwatch-mcp call');

/** SDK 2.x throws these between rounds if the server asks wrongly, or without end. */
const BAD_ROUNDS: unknown[] = ['INVALID_RESULT', 'INPUT_REQUIRED_ROUNDS_EXCEEDED'];

/** A tool call on the wire, where it takes one request for each round if the server asks for input. */
export class OutgoingCall {
  readonly #callersSpan = trace.getActiveSpan();
  #forgetRound?: () => void;
  #betweenRounds?: Wait;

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
    if (this.#betweenRounds) this.call.endWait(this.#betweenRounds);
    this.#betweenRounds = undefined;
    this.call.span.hideAnswers(field(params, 'inputResponses'));
    const form = taskFormOf(params);
    if (form) this.call.task = { form, params };
    if (!this.isExported) return params;
    // A span that began after the caller's is the SDK's own span of this request.
    const active = trace.getActiveSpan();
    if (active !== this.#callersSpan) active?.setAttribute(ATTR.role, ROLE.duplicate);
    return addMeta(params, linkingMeta(params, this.call.span));
  }

  inputRequired(): void {
    this.call.beginWait((this.#betweenRounds ??= { from: performance.now(), isGuess: false }));
  }

  /** Finds the exceptions that the caller brought on itself. */
  blame(ending: CallEnding): CallEnding {
    if (ending.outcome !== 'error') return ending;
    // Between rounds only the caller's own handlers run.
    const isHandlers = this.#betweenRounds && !BAD_ROUNDS.includes(field(ending.error, 'code'));
    // With the tasks extension every request of SDK 2.x offers to take a task, though `callTool` throws at one.
    const isUnwantedTask = this.call.task && field(ending.error, 'data', 'resultType') === 'task';
    return isHandlers || isUnwantedTask ? { outcome: 'caller_error' } : ending;
  }

  end(): void {
    this.#forgetRound?.();
    this.call.deadline?.detach();
  }
}

const MAX_OPEN = 10_000;
const hooked = new WeakSet<Transport>();

/** The transport must be connected, so that the SDK has set its callbacks. */
export function hookTransport(transport: Transport | undefined, tools: ToolList, tasks: ClientTasks): void {
  if (!transport || hooked.has(transport)) return;
  hooked.add(transport);
  /** The client's requests that await a reply. Only a guarded tool call has a value. */
  const open = new Map<unknown, OutgoingCall | undefined>();
  const send = transport.send.bind(transport);
  const { onmessage } = transport;
  const questions = new Questions(
    {
      openRequests: () => Array.from(open.values(), (outgoing) => outgoing?.call),
      mayBeTasks: (id) => tasks.hasAsked(id),
      toCaller: (message) => onmessage?.call(transport, message),
      toServer: send,
    },
    () => performance.now(),
  );

  transport.send = (message: Message, options) => {
    if (!questions.fromCaller(message)) return Promise.resolve();
    if (message.method === CANCEL_METHOD) open.delete(field(message.params, 'requestId'));
    // A request whose stream breaks leaves no sign here, hence the bound.
    if (isRequest(message)) limitSize(open.set(message.id, undefined), MAX_OPEN);
    if (message.method !== TOOL_CALL)
      return Promise.resolve(send(message, options)).catch((error: unknown) => {
        if (isRequest(message)) open.delete(message.id);
        throw error;
      });
    const { [CALL]: call, ...params } = (message.params ?? {}) as { [CALL]?: OutgoingCall };
    if (!call) {
      warnOfSdkChange('client.request');
      return send(message, options);
    }
    open.set(message.id, call);
    const forget = (): void => {
      open.delete(message.id);
      if (call.call.ending) questions.callEnded(call.call);
    };
    const traced = safely(() => call.roundBegan(params, forget));
    return send({ ...message, params: traced ?? params }, options);
  };
  transport.onmessage = (message, extra) => {
    if (!questions.fromServer(message)) return;
    tools.notified(message);
    if (message.method === undefined) {
      if (field(message.result, 'resultType') === 'input_required')
        safely(() => open.get(message.id)?.inputRequired());
      open.delete(message.id);
    }
    onmessage?.call(transport, message, extra);
  };
  // This hook is the outer one, so a task has claimed its question by the time that the calls see it.
  tasks.hook(transport);
}
