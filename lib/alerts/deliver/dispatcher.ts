import { SECOND } from '../../model/time';
import type { Db } from '../../store/db/database';
import { typeOf } from '../channels';
import { send, SEND_TIMEOUT_MS } from '../message/send';
import { type Channel, settingsOf } from '../settings/channel';
import type { AlertConfig } from '../settings/setup';
import { readChannels } from '../settings/stored';
import { claim, type Delivery, readDueChannels, recordAttempt, removeDelivery } from './outbox';
import { type AttemptReport, reportOn } from './retry';

export const LEASE_MS = SEND_TIMEOUT_MS + 5 * SECOND;

export async function attempt(
  channel: Channel,
  delivery: Delivery,
  now: () => number,
  stopping?: AbortSignal,
): Promise<AttemptReport> {
  const type = typeOf(channel);
  const answer = await send(
    type.format(delivery.notice, settingsOf(channel), { id: delivery.id, now: now() }),
    stopping,
  );
  return reportOn(
    answer,
    type,
    { number: delivery.attempts + 1, ageMs: now() - delivery.createdAt, jitter: Math.random() },
    now(),
  );
}

/** Empties the outbox. Each channel has a lane of its own, so a dead one delays no other. */
export class Dispatcher {
  readonly #lanes = new Map<string, Promise<void>>();
  readonly #pausedUntil = new Map<string, number>();
  readonly #stopping = new AbortController();

  constructor(
    private readonly db: Db,
    private readonly config: AlertConfig,
    private readonly now: () => number,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Starts a lane for each channel that has something due, and does not wait for them. */
  async dispatch(): Promise<void> {
    const due = (await readDueChannels(this.db, this.now())).filter((id) => !this.#lanes.has(id));
    if (due.length === 0) return;
    for (const channel of await readChannels(this.db, this.config)) {
      if (!due.includes(channel.id)) continue;
      this.#lanes.set(
        channel.id,
        this.#drain(channel)
          .catch(this.onError)
          .finally(() => this.#lanes.delete(channel.id)),
      );
    }
  }

  async idle(): Promise<void> {
    await Promise.all(this.#lanes.values());
  }

  stop(): Promise<void> {
    this.#stopping.abort();
    return this.idle();
  }

  async #drain(channel: Channel): Promise<void> {
    const { db, now } = this;
    const { refreshMs, pauseMs = 0 } = typeOf(channel);
    while (!this.#stopping.signal.aborted && now() >= (this.#pausedUntil.get(channel.id) ?? 0)) {
      const delivery = await claim(db, channel.id, now(), now() + LEASE_MS);
      if (!delivery) return;
      const report = await attempt(channel, delivery, now, this.#stopping.signal);
      // A refresh says nothing new, and would crowd the log.
      const isRefresh = refreshMs !== undefined && delivery.notice.repeat && report.state === 'delivered';
      await (isRefresh ? removeDelivery(db, delivery) : recordAttempt(db, delivery, report, now()));
      this.#pausedUntil.set(channel.id, now() + (report.asked ? report.waitMs : pauseMs));
      // After a failure the lane ends, so that the next one reads the channel's settings again in case they were mended.
      if (report.state === 'pending') return;
    }
  }
}
