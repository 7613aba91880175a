import type { IncomingMessage } from 'node:http';
import { pipeline, type Readable, type Transform } from 'node:stream';
import { text } from 'node:stream/consumers';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { parseJson } from '../../../protocol/fields.js';
import type { Message } from '../core/messages.js';

export const ACCEPTED_ENCODINGS = 'gzip, br';
const DECODERS = new Map<string | undefined, () => Transform>([
  ['gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);
const DRAIN_MS = 1_000;

/** Where a stream of events has got to, and how long the server wants a client to wait before it comes back. */
export interface StreamPosition {
  lastEventId?: string;
  retryMs?: number;
}

export interface Reply extends Pick<Message, 'result' | 'error'> {
  text: string;
}

/** The JSON that an event carries, unless it is another kind of event or only marks a position. */
export const messageIn = ({ event = 'message', data }: EventSourceMessage): unknown =>
  event === 'message' ? parseJson(data) : undefined;

export const canDecode = (encoding = 'identity'): boolean =>
  encoding.toLowerCase() === 'identity' || DECODERS.has(encoding.toLowerCase());

/** Undoes a body's `Content-Encoding`. */
export function decoded(body: Readable, encoding: string | undefined): Readable {
  const decoder = DECODERS.get(encoding?.toLowerCase());
  return decoder ? pipeline(body, decoder(), () => {}) : body;
}

export const isEventStream = (type: string | undefined): boolean => /text\/event-stream/i.test(type ?? '');

/** A server's HTTP response. Its body must be read or discarded. */
export class HttpResponse {
  readonly status: number;
  readonly ok: boolean;
  readonly isStream: boolean;
  readonly #body: Readable;
  #text?: Promise<string>;

  constructor(private readonly incoming: IncomingMessage) {
    this.status = incoming.statusCode ?? 0;
    this.ok = this.status >= 200 && this.status < 300;
    this.isStream = isEventStream(this.header('content-type'));
    this.#body = decoded(incoming, this.header('content-encoding'));
    // An error reaches whoever reads the body, and means nothing if nobody does.
    this.#body.on('error', () => {});
  }

  header(name: string): string | undefined {
    return this.incoming.headers[name]?.toString();
  }

  text(): Promise<string> {
    return (this.#text ??= text(this.#body));
  }

  /** A body that is no stream counts as one event. */
  async *events(position: StreamPosition = {}): AsyncGenerator<EventSourceMessage> {
    if (!this.isStream) return yield { data: await this.text() };
    const parsed: EventSourceMessage[] = [];
    const parser = createParser({
      onEvent: (event) => parsed.push(event),
      onRetry: (ms) => (position.retryMs = ms),
    });
    const decoder = new TextDecoder();
    try {
      for await (const chunk of this.#body.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
        parser.feed(decoder.decode(chunk, { stream: true }));
        for (const event of parsed.splice(0)) {
          position.lastEventId = event.id ?? position.lastEventId;
          yield event;
        }
      }
    } finally {
      this.discard();
    }
  }

  /** Drains the body for a moment, so that the connection can be reused if it ends. */
  discard(): void {
    if (this.#body.destroyed) return;
    const timer = setTimeout(() => this.incoming.destroy(), DRAIN_MS).unref();
    this.#body.on('close', () => clearTimeout(timer)).resume();
  }

  get error(): Error {
    return Object.assign(new Error(`HTTP ${this.status}`), { status: this.status });
  }
}
