/** The client side of protocol 2024-11-05's transport: one stream brings all of the server's messages. */
import type { EventSourceMessage } from 'eventsource-parser';
import { textField } from '../../../protocol/fields.js';
import { INITIALIZED, type Message } from '../core/messages.js';
import type { Endpoint } from './endpoint.js';
import { lineOf } from './lines.js';
import { messageIn, type Reply } from './response.js';

const GREETING_MS = 5_000;
const RENEWAL_MS = 30_000;

/** An old server begins its stream with the address for messages. */
export const isOldSseGreeting = ({ event }: EventSourceMessage): boolean => event === 'endpoint';

/** The specification's test begins with a POST that the server refuses. */
export const mayBeOldSse = (refused: Message, status: number): boolean =>
  // Any older server answers a modern request with 400, and the host's next try must not wait for a probe.
  [404, 405].includes(status) || (status === 400 && refused.method === 'initialize');

/** One stream, which is also the session. */
class Stream {
  isOpen = true;
  readonly #waiting = new Map<unknown, { resolve(reply: Reply): void; reject(error: unknown): void }>();

  constructor(
    private readonly endpoint: Endpoint,
    private readonly address: string,
    readonly close: () => void,
  ) {}

  async read(events: AsyncIterable<EventSourceMessage>, onMessage: (text: string) => void): Promise<void> {
    try {
      for await (const event of events) {
        const message = messageIn(event) as Message | undefined;
        const waiter = message && message.method === undefined && this.#waiting.get(message.id);
        if (waiter) waiter.resolve({ text: event.data, result: message.result, error: message.error });
        else if (message) onMessage(event.data);
      }
    } catch {
      // A stream that breaks is as good as one that ends.
    }
    this.isOpen = false;
    for (const waiter of this.#waiting.values())
      waiter.reject(new Error('The server closed the connection without an answer'));
  }

  async post(line: Buffer, signal: AbortSignal): Promise<void> {
    const response = await this.endpoint.at(this.address).send('POST', {}, signal, line);
    response.discard();
    // The server has forgotten the session, so the next request starts another.
    if (response.status === 404) this.close();
    if (!response.ok) throw response.error;
  }

  ask(line: Buffer, id: unknown, signal: AbortSignal): Promise<Reply> {
    return new Promise<Reply>((resolve, reject) => {
      this.#waiting.set(id, { resolve, reject });
      signal.addEventListener('abort', () => reject(signal.reason));
      this.post(line, signal).catch(reject);
    }).finally(() => this.#waiting.delete(id));
  }
}

export class OldSse {
  #stream?: Stream;
  #opening?: Promise<Stream>;
  #initialize?: { line: Buffer; id: unknown };

  constructor(
    private readonly endpoint: Endpoint,
    private readonly onMessage: (text: string) => void,
  ) {}

  /** Whether the server has ever greeted a stream. */
  get isSpoken(): boolean {
    return this.#stream !== undefined;
  }

  /** Opens a stream, unless one is open. A host on stdio cannot start a new session, so its handshake is repeated. */
  async connect(): Promise<Stream> {
    if (this.#stream?.isOpen) return this.#stream;
    this.#opening ??= this.#open().finally(() => (this.#opening = undefined));
    return (this.#stream = await this.#opening);
  }

  async ask(line: Buffer, { id, method }: Message, signal: AbortSignal): Promise<Reply> {
    const reply = await (await this.connect()).ask(line, id, signal);
    if (method === 'initialize' && reply.result) this.#initialize = { line, id };
    return reply;
  }

  /** A notification or an answer means nothing to a later session. */
  async tell(line: Buffer, signal: AbortSignal): Promise<void> {
    if (this.#stream?.isOpen) await this.#stream.post(line, signal);
  }

  close(): void {
    this.#stream?.close();
  }

  async #open(): Promise<Stream> {
    const controller = new AbortController();
    const close = (): void => controller.abort();
    const timer = setTimeout(close, this.isSpoken ? RENEWAL_MS : GREETING_MS);
    try {
      const response = await this.endpoint.send('GET', {}, controller.signal);
      if (!response.ok) throw response.error;
      const events = response.events();
      const greeting = await events.next();
      if (greeting.done || !isOldSseGreeting(greeting.value))
        throw new Error('The server gave no address for messages');
      const stream = new Stream(this.endpoint, greeting.value.data, close);
      void stream.read(events, this.onMessage);
      if (!this.#initialize) return stream;
      const { error } = await stream.ask(this.#initialize.line, this.#initialize.id, controller.signal);
      if (error) throw new Error(`The server refused a new session: ${textField(error, 'message')}`);
      await stream.post(lineOf({ jsonrpc: '2.0', method: INITIALIZED }), controller.signal);
      return stream;
    } catch (error) {
      close();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }
}
