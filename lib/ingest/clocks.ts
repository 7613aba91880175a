/**
 * Moves the spans of a sender whose clock is behind to Tailwatch's time, since they would otherwise pass for back-fill.
 * A wrong clock stays behind by the same amount while time passes. Back-fill catches up, or stands still.
 */
import { ATTR } from '../../protocol/conventions';
import { getOrAdd } from '../model/collections';
import { MINUTE, SECOND } from '../model/time';
import type { Attributes, Decoded, OtlpSpan } from './otlp/span';
import { environmentOf } from './read-origin';
import { label } from './values';

// Alerts cope with a smaller lag as it is.
const MIN_BEHIND_MS = 1.5 * MINUTE;
// Exporters hold spans for some seconds, so the lag of one clock varies by up to this much.
const JITTER_MS = 15 * SECOND;
/** A lag is steady once it has varied by at most this share of the time for which it was watched. */
const STEADY = { requests: 3, forMs: 10 * SECOND, drift: 0.2 };
const MAX_SENDERS = 20_000;

/** What is known of one sender's clock. */
export interface SenderClock {
  behindMs: number;
  /** The latest requests whose lags agree. */
  run: { since: number; requests: number; minLagMs: number; maxLagMs: number };
}

/** `lagMs` is how far behind a request seems to be. It is `stated` if the sender said when it sent the request. */
export function nextClock(
  last: SenderClock | undefined,
  { lagMs, stated, now }: { lagMs: number; stated: boolean; now: number },
): SenderClock {
  const alone = { since: now, requests: 1, minLagMs: lagMs, maxLagMs: lagMs };
  const joined = last && {
    since: last.run.since,
    requests: last.run.requests + 1,
    minLagMs: Math.min(last.run.minLagMs, lagMs),
    maxLagMs: Math.max(last.run.maxLagMs, lagMs),
  };
  const run = joined && joined.maxLagMs - joined.minLagMs <= JITTER_MS ? joined : alone;
  const watchedMs = now - run.since;
  const isSteady =
    run.requests >= STEADY.requests &&
    watchedMs >= STEADY.forMs &&
    run.maxLagMs - run.minLagMs <= STEADY.drift * watchedMs;
  // One request of a known sender proves nothing, since it may have waited while either side was frozen.
  const isSure = isSteady || (stated && (!last || lagMs < last.behindMs - JITTER_MS));
  const kept = last && lagMs >= last.behindMs - JITTER_MS ? last.behindMs : 0;
  const behindMs = isSure ? run.minLagMs : kept;
  return { behindMs: behindMs >= MIN_BEHIND_MS ? behindMs : 0, run };
}

const senderOf = (resource: Attributes): string =>
  [
    environmentOf(resource),
    ...[ATTR.serviceName, ATTR.instance, 'host.name'].map((key) => label(resource, key)),
  ].join('\n');

/** A sender, and when the newest of its spans in a request ended. */
export type Newest = [sender: string, endedAt: number];

/** Says how far behind each sender's clock is. */
export type AskClocks = (senders: Newest[]) => number[] | Promise<number[]>;

/** Corrects the spans of one request in place. */
export async function correctClocks(spans: Decoded, ask: AskClocks): Promise<void> {
  const bySender = new Map<string, OtlpSpan[]>();
  const byResource = new Map<Attributes, OtlpSpan[]>();
  for (const span of spans) {
    if (!span || span.startNanos <= 0n || span.resource.get(ATTR.synthetic) === true) continue;
    getOrAdd(byResource, span.resource, () => getOrAdd(bySender, senderOf(span.resource), () => [])).push(
      span,
    );
  }
  const endOf = (own: OtlpSpan[]): number =>
    Number(own.reduce((most, { endNanos }) => (endNanos > most ? endNanos : most), 0n) / 1_000_000n);
  const behind = await ask(Array.from(bySender, ([sender, own]) => [sender, endOf(own)]));
  [...bySender.values()].forEach((own, at) => {
    const behindMs = behind[at]!;
    if (behindMs === 0) return;
    const nanos = BigInt(Math.round(behindMs)) * 1_000_000n;
    for (const span of own) {
      span.startNanos += nanos;
      span.endNanos += nanos;
      span.clockBehindMs = behindMs;
    }
  });
}

/** The clocks of the senders that this process has heard from. */
export class Clocks {
  /** The sender that was heard from longest ago comes first. */
  readonly #known = new Map<string, SenderClock>();

  /** Learns from one request, and says how far behind its senders are. `sentAt` is when they say that they sent it. */
  behind(senders: readonly Newest[], sentAt: number | undefined, now: number): number[] {
    return senders.map(([sender, endedAt]) => {
      const lagMs = now - (sentAt ?? endedAt);
      return this.#note(sender, { lagMs, stated: sentAt !== undefined, now }).behindMs;
    });
  }

  #note(sender: string, request: Parameters<typeof nextClock>[1]): SenderClock {
    const clock = nextClock(this.#known.get(sender), request);
    this.#known.delete(sender);
    this.#known.set(sender, clock);
    if (this.#known.size > MAX_SENDERS) this.#known.delete(this.#known.keys().next().value!);
    return clock;
  }
}
