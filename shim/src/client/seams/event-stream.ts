import type { Message } from '../../core/messages.js';
import { frameOf, Frames } from '../../proxy/events.js';

/** A response with another body, which the first one's headers would describe wrongly. */
export function withBody(body: string | ReadableStream<Uint8Array>, response: Response): Response {
  const headers = new Headers(response.headers);
  for (const name of ['content-length', 'content-encoding']) headers.delete(name);
  const { status, statusText, url, redirected } = response;
  return Object.defineProperties(new Response(body, { status, statusText, headers }), {
    url: { value: url },
    redirected: { value: redirected },
  });
}

/** A server's stream of events on its way to the framework, with room for the guard's own between them. */
export class EventStream {
  /** What the framework gets in place of the server's response. */
  readonly response: Response;
  isOpen = true;
  /** The framework has stopped reading. */
  isCancelled = false;
  readonly #source: ReadableStreamDefaultReader<Uint8Array> | undefined;
  #sink!: ReadableStreamDefaultController<Uint8Array>;

  constructor(given: Response) {
    this.#source = given.body?.getReader();
    const body = new ReadableStream<Uint8Array>({
      start: (sink) => void (this.#sink = sink),
      cancel: (reason) => {
        [this.isOpen, this.isCancelled] = [false, true];
        return this.#source?.cancel(reason);
      },
    });
    this.response = withBody(body, given);
  }

  /** The server's events and comments, as they came. */
  async *frames(): AsyncGenerator<Buffer> {
    // The framework would hold an event of any size, so the guard sets no limit of its own.
    const frames = new Frames(Infinity);
    for (let read; (read = await this.#source?.read())?.value;) yield* frames.take(Buffer.from(read.value));
    const rest = frames.rest();
    if (rest.length > 0) this.pass(rest);
  }

  pass(frame: Buffer): void {
    if (this.isOpen) this.#sink.enqueue(frame);
  }

  write(message: Message, eventId?: string): void {
    this.pass(frameOf(JSON.stringify(message), eventId));
  }

  end(broken?: { error: unknown }): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    if (broken) this.#sink.error(broken.error);
    else this.#sink.close();
  }
}
