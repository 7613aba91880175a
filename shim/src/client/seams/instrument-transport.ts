import { field } from '../../../../protocol/fields.js';
import { isRequest, type Message, modernVersionOf } from '../../core/messages.js';
import { processWide } from '../../process-wide.js';
import { offerDispatcher, targetOf } from '../../sdk/internals.js';
import type { Transport } from '../../sdk/shapes.js';
import { wrongObject } from '../../wrong-object.js';
import { checkClientOptions, type ClientOptions } from '../options.js';
import { LOST, type OpenRequest, Seam } from './seam.js';

/** A client's transport from either SDK line, or any object of the same shape. */
export interface ClientTransportLike {
  start(): Promise<void>;
  send(message: never, options?: never): Promise<void>;
  close(): Promise<void>;
}

type Inner = Transport & { close(...args: unknown[]): Promise<void>; onerror?: (error: unknown) => void };

/** A request's signal has one name in the AI SDK, and another in SDK 2.x. */
interface SendOptions {
  signal?: AbortSignal;
  requestSignal?: AbortSignal;
  onRequestStreamEnd?: () => void;
}

const guarded = processWide('transports', () => new WeakSet<object>());

/** The members that the framework gets in place of the transport's own. */
function guardedMembers(inner: Inner, options: ClientOptions): Inner {
  const seam = new Seam(
    {
      target: targetOf(inner),
      toServer: (message) => inner.send(message),
      toCaller: (message) => outer.onmessage?.(message),
      offerDispatcher: (dispatcher) => offerDispatcher(inner, dispatcher),
    },
    options,
  );
  const requests = new Map<unknown, OpenRequest>();
  // A reply takes a few ticks through the guard, and nothing that came after it may overtake it.
  let turn = Promise.resolve();
  const inTurn = (step: () => unknown): void => {
    turn = turn.then(step).then(undefined, (error: unknown) => inner.onerror?.(error)) as Promise<void>;
  };

  const ask = (message: Message & { id: string | number }, given: SendOptions | undefined): Promise<void> =>
    new Promise((resolve, reject) => {
      const hasOwnStream = modernVersionOf(message) && field(inner, 'hasPerRequestStream') === true;
      const stream = hasOwnStream ? new AbortController() : undefined;
      const signal = given?.requestSignal ?? given?.signal;
      if (stream) signal?.addEventListener('abort', () => stream.abort(signal.reason), { once: true });
      const { onRequestStreamEnd } = given ?? {};
      const own = onRequestStreamEnd && {
        onRequestStreamEnd: () => inTurn(() => (request.reject(LOST), onRequestStreamEnd())),
      };
      const sendOptions =
        stream || own ? { ...given, ...own, ...(stream && { requestSignal: stream.signal }) } : given;
      const request = seam.ask(message, {
        signal,
        send: (sent) => inner.send(sent, sendOptions).then(resolve),
        cancel: (notification) => (stream ? stream.abort() : void inner.send(notification).catch(() => {})),
        reply: (reply) => outer.onmessage?.(reply),
      });
      requests.set(message.id, request);
      void request.done.then(resolve, reject).finally(() => requests.delete(message.id));
    });

  const outer: Inner = {
    onmessage: inner.onmessage,
    onclose: inner.onclose,
    send: (message, given) =>
      isRequest(message) ? ask(message, given) : seam.tell(message, (told) => inner.send(told, given)),
    async start() {
      const startedAt = performance.now();
      try {
        await inner.start();
      } catch (error) {
        seam.failedToConnect(error, startedAt);
        throw error;
      }
    },
    async close(...args) {
      seam.closing();
      await inner.close(...args);
      await turn;
    },
  };
  inner.onmessage = (message, extra) =>
    inTurn(() => {
      const request = message.method === undefined ? requests.get(message.id) : undefined;
      const known = request ? { ...message, id: request.id } : message;
      return seam.fromServer(known, (passed) => outer.onmessage?.(passed, extra));
    });
  inner.onclose = () => inTurn(() => (seam.closed(), outer.onclose?.()));
  return outer;
}

/**
 * Does for a transport what `instrumentClient` does for a client, where a framework takes a transport but keeps its
 * client to itself. Give the framework the transport that this returns.
 */
export function instrumentTransport<Given extends ClientTransportLike>(
  transport: Given,
  options: ClientOptions = {},
): Given {
  if (['start', 'send', 'close'].some((name) => typeof field(transport, name) !== 'function'))
    throw wrongObject(transport, 'instrumentTransport() needs a transport, with start, send and close');
  if (guarded.has(transport)) throw new TypeError('tailwatch-mcp: this transport is already instrumented');
  checkClientOptions(options);
  const members = guardedMembers(transport as unknown as Inner, options);
  const holderOf = (key: string | symbol): object => (Object.hasOwn(members, key) ? members : transport);
  // Clients look at a transport's class and its optional members, so all of those must show through.
  const standIn = new Proxy(transport, {
    get(_, key) {
      const value: unknown = Reflect.get(holderOf(key), key);
      const isMethod =
        typeof value === 'function' && key !== 'constructor' && !Object.hasOwn(holderOf(key), key);
      return isMethod ? value.bind(transport) : value;
    },
    set: (_, key, value) => Reflect.set(holderOf(key), key, value),
  });
  guarded.add(transport).add(standIn);
  return standIn;
}
