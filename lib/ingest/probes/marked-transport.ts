import {
  isJSONRPCRequest,
  type JSONRPCMessage,
  type RequestId,
  type Transport,
  type TransportSendOptions,
} from '@modelcontextprotocol/client';

/**
 * Marks each request as a probe's, so that ingest can leave out the spans about it. The mark is in the `traceparent`,
 * and also in the request's id, for producers that start a trace of their own.
 */
export class MarkedTransport implements Transport {
  onmessage?: Transport['onmessage'];
  onerror?: Transport['onerror'];
  onclose?: Transport['onclose'];
  /** The SDK's own id of each request that awaits its reply, by the id that was sent. */
  readonly #open = new Map<unknown, RequestId>();

  /** `onUnanswered` hears of a stream that ended without its reply, or a reply to nothing. The SDK would wait in vain. */
  constructor(
    private readonly inner: Transport,
    private readonly trace: { id: string; traceparent: string },
    private readonly onUnanswered: () => void,
  ) {
    inner.onerror = (error) => this.onerror?.(error);
    inner.onclose = () => this.onclose?.();
    inner.onmessage = (message, extra) => {
      if ('method' in message) return this.onmessage?.(message, extra);
      const id = this.#open.get(message.id);
      this.#open.delete(message.id);
      if (id === undefined) onUnanswered();
      else this.onmessage?.({ ...message, id }, extra);
    };
  }

  send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    if (!isJSONRPCRequest(message)) return this.inner.send(message, options);
    const id = `${this.trace.id}-${message.id}`;
    this.#open.set(id, message.id);
    const params = {
      ...message.params,
      _meta: { ...message.params?._meta, traceparent: this.trace.traceparent },
    };
    const onRequestStreamEnd = (): void => {
      if (this.#open.has(id)) this.onUnanswered();
    };
    return this.inner.send({ ...message, id, params }, { ...options, onRequestStreamEnd });
  }

  get hasPerRequestStream(): boolean | undefined {
    return this.inner.hasPerRequestStream;
  }

  setProtocolVersion(version: string): void {
    this.inner.setProtocolVersion?.(version);
  }

  start(): Promise<void> {
    return this.inner.start();
  }

  close(): Promise<void> {
    return this.inner.close();
  }
}
