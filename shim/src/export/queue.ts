import type { ReadableSpan } from '@opentelemetry/sdk-trace';
import { ATTR, ROLE } from '../../../protocol/conventions.js';
import { field, parseJson, textField } from '../../../protocol/fields.js';
import { scrub } from '../../../protocol/scrub.js';
import { MAX_DELAY_MS } from '../checks.js';
import { warnOnce } from '../warn.js';
import { encode, pack, type PackedBatch, serversOf, unpack } from './batch.js';
import type { Destination } from './destination.js';
import type { Answer } from './send.js';

export const MAX_QUEUED_SPANS = 10_000;
const BATCH_SIZE = 500;
/** After a quiet spell a span leaves almost at once. While spans keep coming, requests are this far apart. */
const BATCH_DELAY_MS = { first: 10, next: 100 };
const FIRST_RETRY_MS = 250;
// The dashboard gives an instance 10 s of grace after its own restart.
const MAX_RETRY_MS = 5_000;
const MAX_RETRY_AFTER_MS = 60_000;
const RETRYABLE = new Set([429, 502, 503, 504]);

interface Sender {
  post(destination: Destination, body: Uint8Array, allowedMs: () => number): Promise<Answer>;
  postBlocking(destination: Destination, bodies: Uint8Array[], timeoutMs: number): number;
}

/** One request holds a packed batch or waiting spans, and always the heartbeats, which skip the backlog. */
interface Payload {
  packed?: PackedBatch;
  spans: ReadableSpan[];
  heartbeats: ReadableSpan[];
}

/** Batches spans to one destination, and holds a bounded number of them while it is down. */
export class SpanQueue {
  /** When the destination last answered, on the monotonic clock. */
  answeredAt = -Infinity;
  #waiting: ReadableSpan[] = [];
  /** The oldest batch comes first, and all are older than the waiting spans. */
  readonly #backlog: PackedBatch[] = [];
  #inFlight?: Payload;
  /** Only each server's newest heartbeat is worth sending. */
  readonly #heartbeats = new Map<unknown, ReadableSpan>();
  readonly #dropped = new Map<unknown, number>();
  /** The timeouts of the flushes in progress. A request may take as long as the longest of them. */
  readonly #flushes = new Set<{ ms: number }>();
  #failures = 0;
  #timer?: NodeJS.Timeout;
  #sending?: Promise<boolean>;

  constructor(
    private readonly destination: Destination | undefined,
    private readonly sender: Sender,
  ) {}

  get exports(): boolean {
    return this.destination !== undefined;
  }

  get failing(): boolean {
    return this.#failures > 0;
  }

  droppedBy(server: string): number {
    return this.#dropped.get(server) ?? 0;
  }

  onEnd(span: ReadableSpan): void {
    if (!this.destination) return;
    if (span.attributes[ATTR.role] === ROLE.heartbeat) this.#heartbeats.set(span.resource, span);
    else this.#waiting.push(span);
    if (this.#waiting.length >= BATCH_SIZE && !this.failing) void this.#sendBatch();
    if (this.#waiting.length >= BATCH_SIZE) {
      this.#backlog.push(pack(this.#waiting.splice(0, BATCH_SIZE)));
      this.#trim();
    }
    this.#sendIn(BATCH_DELAY_MS.first);
  }

  /** Resolves `true` once everything queued so far is sent, or `false` on a failure or after `timeoutMs`. */
  async flush(timeoutMs: number): Promise<boolean> {
    const flush = { ms: Math.min(timeoutMs, MAX_DELAY_MS) };
    this.#flushes.add(flush);
    let timer: NodeJS.Timeout | undefined;
    const expired = new Promise<false>((resolve) => (timer = setTimeout(resolve, flush.ms, false)));
    const drain = async (): Promise<boolean> => {
      const batches = this.#requests + (this.#sending ? 1 : 0);
      for (let sent = 0; sent < batches; sent++) if (!(await this.#sendBatch())) return false;
      return true;
    };
    const sent = await Promise.race([drain(), expired]);
    clearTimeout(timer);
    this.#flushes.delete(flush);
    // A timeout counts as a failure, so that ephemeral servers stop waiting for a receiver that hangs.
    if (!sent) this.#failures ||= 1;
    return sent;
  }

  /** The flush at exit. It resends what is in flight, since the receiver counts a resent span once. */
  flushBlocking(timeoutMs: number): void {
    const spans = [...this.#heartbeats.values(), ...(this.#inFlight?.spans ?? []), ...this.#waiting];
    const packed = [...(this.#inFlight?.packed ? [this.#inFlight.packed] : []), ...this.#backlog];
    if (!this.destination || spans.length + packed.length === 0) return;
    const bodies = [encode(spans), ...packed.map((batch) => unpack(batch))];
    const accepted = this.sender.postBlocking(this.destination, bodies, Math.max(0, timeoutMs));
    if (accepted > 0) {
      this.#waiting = [];
      this.#heartbeats.clear();
      this.#backlog.splice(0, accepted - (bodies.length - this.#backlog.length));
    }
    const left = [spans, ...packed.map(({ servers }) => servers)].slice(accepted).flat().length;
    if (left > 0) this.#warn('away', `did not take the last ${left} spans`);
  }

  /** How many requests it takes to send all that is queued. */
  get #requests(): number {
    return this.#backlog.length + Number(this.#waiting.length + this.#heartbeats.size > 0);
  }

  #trim(): void {
    while (this.#backlog.reduce((sum, { servers }) => sum + servers.length, 0) > MAX_QUEUED_SPANS) {
      this.#drop(this.#backlog.shift()?.servers ?? []);
      this.#warn('away', `cannot keep up, so the oldest of ${MAX_QUEUED_SPANS} waiting spans are dropped`);
    }
  }

  #sendIn(ms: number): void {
    if (this.#timer || this.#sending) return;
    this.#timer = setTimeout(() => void this.#sendBatch(), ms).unref();
  }

  #sendBatch(): Promise<boolean> {
    if (this.#sending) return this.#sending;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (!this.destination || this.#requests === 0) return Promise.resolve(true);

    const packed = this.#backlog.shift();
    const [spans, heartbeats] = [packed ? [] : this.#waiting.splice(0), [...this.#heartbeats.values()]];
    const payload = (this.#inFlight = { packed, spans, heartbeats });
    this.#heartbeats.clear();
    const body = packed ? unpack(packed, heartbeats) : encode([...spans, ...heartbeats]);
    const allowedMs = (): number => [...this.#flushes].reduce((most, { ms }) => (ms > most ? ms : most), 0);
    this.#sending = this.sender.post(this.destination, body, allowedMs).then((answer) => {
      this.#sending = undefined;
      this.#inFlight = undefined;
      if ('failure' in answer || RETRYABLE.has(answer.status)) {
        this.#retry(payload, answer);
        return false;
      }
      this.#failures = 0;
      this.answeredAt = performance.now();
      this.#sendIn(this.#backlog.length > 0 ? 0 : BATCH_DELAY_MS.next);
      return this.#accepted(payload, answer.status, parseJson(answer.body));
    });
    return this.#sending;
  }

  #accepted({ packed, spans }: Payload, status: number, body: unknown): boolean {
    const quote = (...path: string[]): string => scrub(textField(body, ...path) ?? '');
    if (status >= 300) {
      this.#drop(packed?.servers ?? serversOf(spans));
      this.#warn('refused', `answered HTTP ${status}, so spans are dropped. ${quote('message')}`);
      return false;
    }
    if (Number(field(body, 'partialSuccess', 'rejectedSpans')) > 0)
      this.#warn('refused', `rejected spans: ${quote('partialSuccess', 'errorMessage')}`);
    return true;
  }

  #retry({ packed, spans, heartbeats }: Payload, answer: Answer): void {
    if (packed) this.#backlog.unshift(packed);
    else if (this.#backlog.length === 0) this.#waiting.unshift(...spans);
    else if (spans.length > 0) this.#backlog.unshift(pack(spans));
    for (const beat of heartbeats)
      if (!this.#heartbeats.has(beat.resource)) this.#heartbeats.set(beat.resource, beat);

    const cause = 'failure' in answer ? answer.failure : `HTTP ${answer.status}`;
    const plan = `Retrying; past ${MAX_QUEUED_SPANS} waiting spans the oldest are dropped and counted`;
    this.#warn('away', `is unavailable (${cause}). ${plan}. The server is not affected`);
    this.#trim();

    const backoff =
      Math.min(FIRST_RETRY_MS * 2 ** this.#failures++, MAX_RETRY_MS) * (0.75 + Math.random() / 4);
    const asked = 'failure' in answer ? 0 : Number(answer.retryAfter) * 1_000 || 0;
    this.#sendIn(Math.max(backoff, Math.min(asked, MAX_RETRY_AFTER_MS)));
  }

  #drop(servers: unknown[]): void {
    for (const server of servers) this.#dropped.set(server, (this.#dropped.get(server) ?? 0) + 1);
  }

  #warn(topic: string, message: string): void {
    const { origin } = new URL(this.destination?.url ?? '');
    const variable = this.destination?.proxy?.variable;
    const route = variable ? `, which is reached through ${variable} since NO_PROXY does not name it,` : '';
    warnOnce(`${topic} ${origin}`, `the dashboard at ${origin}${route} ${message}`);
  }
}
