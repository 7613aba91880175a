import { JsonTraceSerializer } from '@opentelemetry/otlp-transformer';
import type { ReadableSpan, SpanProcessor } from '@opentelemetry/sdk-trace';
import { ATTR, ROLE } from '../conventions.js';
import { field, parseJson, textField } from '../fields.js';
import { scrub } from '../scrub.js';
import { warnOnce } from '../warn.js';
import type { Destination } from './destination.js';
import type { Answer } from './post.js';

export const MAX_QUEUED_SPANS = 10_000;
const BATCH_SIZE = 512;
const BATCH_DELAY_MS = 100;
const FIRST_RETRY_MS = 250;
// The dashboard gives an instance 10 s of grace after its own restart.
const MAX_RETRY_MS = 5_000;
const MAX_RETRY_AFTER_MS = 60_000;
const RETRYABLE = new Set([429, 502, 503, 504]);

export interface Sender {
  post(destination: Destination, body: Uint8Array): Promise<Answer>;
  postBlocking(destination: Destination, bodies: Uint8Array[], timeoutMs: number): number;
}

const encode = (spans: ReadableSpan[]): Uint8Array =>
  JsonTraceSerializer.serializeRequest(spans) ?? new Uint8Array();

/** Batches spans to one destination, and holds a bounded number of them while it is away. */
export class SpanQueue implements SpanProcessor {
  #waiting: ReadableSpan[] = [];
  #inFlight: ReadableSpan[] = [];
  /** Only each server's newest heartbeat is worth sending. */
  readonly #heartbeats = new Map<unknown, ReadableSpan>();
  readonly #dropped = new Map<unknown, number>();
  #failures = 0;
  #timer?: NodeJS.Timeout;
  #sending?: Promise<boolean>;

  constructor(
    private readonly destination: Destination | undefined,
    private readonly sender: Sender,
  ) {}

  /** Whether the last attempt failed. */
  get failing(): boolean {
    return this.#failures > 0;
  }

  droppedBy(server: string): number {
    return this.#dropped.get(server) ?? 0;
  }

  onStart(): void {}

  onEnd(span: ReadableSpan): void {
    if (!this.destination) return;
    if (span.attributes[ATTR.role] === ROLE.heartbeat) this.#heartbeats.set(span.resource, span);
    else this.#waiting.push(span);
    if (this.#waiting.length > MAX_QUEUED_SPANS) {
      this.#drop(this.#waiting.splice(0, 1));
      this.#warn('away', `cannot keep up, so the oldest of ${MAX_QUEUED_SPANS} waiting spans are dropped`);
    }
    if (this.#waiting.length >= BATCH_SIZE && !this.failing) void this.#sendBatch();
    else this.#sendIn(BATCH_DELAY_MS);
  }

  /** Resolves `true` once everything queued so far is sent, or `false` on a failure or after `timeoutMs`. */
  async flush(timeoutMs: number): Promise<boolean> {
    let timer: NodeJS.Timeout | undefined;
    const expired = new Promise<false>((resolve) => (timer = setTimeout(resolve, timeoutMs, false)));
    const drain = async (): Promise<boolean> => {
      const batches = Math.ceil(this.#size / BATCH_SIZE) + (this.#sending ? 1 : 0);
      for (let sent = 0; sent < batches; sent++) if (!(await this.#sendBatch())) return false;
      return true;
    };
    const sent = await Promise.race([drain(), expired]);
    clearTimeout(timer);
    // A receiver that hangs would otherwise cost every flush the whole cap.
    if (!sent) this.#failures ||= 1;
    return sent;
  }

  /** The last flush. What is in flight goes again, since the receiver counts a resent span once. */
  flushBlocking(timeoutMs: number): void {
    const spans = [...this.#heartbeats.values(), ...this.#inFlight, ...this.#waiting];
    if (!this.destination || spans.length === 0) return;
    const bodies: Uint8Array[] = [];
    for (let at = 0; at < spans.length; at += BATCH_SIZE)
      bodies.push(encode(spans.slice(at, at + BATCH_SIZE)));
    const accepted = this.sender.postBlocking(this.destination, bodies, Math.max(0, timeoutMs));
    const sent = new Set(spans.slice(0, accepted * BATCH_SIZE));
    this.#waiting = this.#waiting.filter((span) => !sent.has(span));
    if (accepted > 0) this.#heartbeats.clear();
    if (sent.size < spans.length)
      this.#warn('away', `did not take the last ${spans.length - sent.size} spans`);
  }

  async forceFlush(): Promise<void> {
    await this.flush(MAX_RETRY_MS);
  }

  shutdown(): Promise<void> {
    return this.forceFlush();
  }

  get #size(): number {
    return this.#waiting.length + this.#heartbeats.size;
  }

  #sendIn(ms: number): void {
    if (this.#timer || this.#sending) return;
    this.#timer = setTimeout(() => void this.#sendBatch(), ms).unref();
  }

  #sendBatch(): Promise<boolean> {
    if (this.#sending) return this.#sending;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (!this.destination || this.#size === 0) return Promise.resolve(true);

    const heartbeats = [...this.#heartbeats.values()];
    const spans = this.#waiting.splice(0, BATCH_SIZE);
    this.#heartbeats.clear();
    this.#inFlight = spans;
    this.#sending = this.sender.post(this.destination, encode([...spans, ...heartbeats])).then((answer) => {
      this.#sending = undefined;
      this.#inFlight = [];
      if ('failure' in answer || RETRYABLE.has(answer.status)) {
        this.#retry(spans, heartbeats, answer);
        return false;
      }
      this.#failures = 0;
      if (this.#size > 0) this.#sendIn(this.#waiting.length >= BATCH_SIZE ? 0 : BATCH_DELAY_MS);
      return this.#accepted(spans, answer.status, parseJson(answer.body));
    });
    return this.#sending;
  }

  #accepted(spans: ReadableSpan[], status: number, body: unknown): boolean {
    if (status >= 300) {
      this.#drop(spans);
      this.#warn(
        'refused',
        `answered HTTP ${status}, so spans are dropped. ${scrub(textField(body, 'message') ?? '')}`,
      );
      return false;
    }
    if (Number(field(body, 'partialSuccess', 'rejectedSpans')) > 0) {
      this.#warn(
        'refused',
        `rejected spans: ${scrub(textField(body, 'partialSuccess', 'errorMessage') ?? '')}`,
      );
    }
    return true;
  }

  #retry(spans: ReadableSpan[], heartbeats: ReadableSpan[], answer: Answer): void {
    this.#waiting.unshift(...spans);
    this.#drop(this.#waiting.splice(0, Math.max(0, this.#waiting.length - MAX_QUEUED_SPANS)));
    for (const beat of heartbeats)
      if (!this.#heartbeats.has(beat.resource)) this.#heartbeats.set(beat.resource, beat);

    const cause = 'failure' in answer ? answer.failure : `HTTP ${answer.status}`;
    const plan = `Retrying; past ${MAX_QUEUED_SPANS} waiting spans the oldest are dropped and counted`;
    this.#warn('away', `is unavailable (${cause}). ${plan}. The server is not affected`);

    const backoff =
      Math.min(FIRST_RETRY_MS * 2 ** this.#failures++, MAX_RETRY_MS) * (0.75 + Math.random() / 4);
    const asked = 'failure' in answer ? 0 : Number(answer.retryAfter) * 1_000 || 0;
    this.#sendIn(Math.max(backoff, Math.min(asked, MAX_RETRY_AFTER_MS)));
  }

  #drop(spans: ReadableSpan[]): void {
    for (const span of spans) {
      const server = span.attributes[ATTR.serverName];
      this.#dropped.set(server, (this.#dropped.get(server) ?? 0) + 1);
    }
  }

  #warn(topic: string, message: string): void {
    const { origin } = new URL(this.destination?.url ?? '');
    warnOnce(`${topic} ${origin}`, `the dashboard at ${origin} ${message}`);
  }
}
