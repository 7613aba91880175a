import { SECOND } from '../../model/time';
import type { Db } from '../../store/db/database';
import type { Channel } from '../settings/channel';
import type { AlertConfig } from '../settings/setup';
import { readChannels } from '../settings/stored';
import { FORMATS } from './formats';
import { claim, type Delivery, forget, readDueChannels, recordAttempt } from './outbox';
import { type Verdict, verdictOn } from './retry';
import { send, SEND_TIMEOUT_MS } from './send';

export const LEASE_MS = SEND_TIMEOUT_MS + 5 * SECOND;
const SLACK_SPACING_MS = SECOND;

export async function attempt(
  channel: Channel,
  delivery: Delivery,
  now: () => number,
  stopping?: AbortSignal,
): Promise<Verdict> {
  const answer = await send(
    FORMATS[channel.type](delivery.notice, channel, { id: delivery.id, now: now() }),
    stopping,
  );
  return verdictOn(
    answer,
    channel.type,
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
    private readonly report: (error: unknown) => void,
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
          .catch(this.report)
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
    while (!this.#stopping.signal.aborted && now() >= (this.#pausedUntil.get(channel.id) ?? 0)) {
      const delivery = await claim(db, channel.id, now(), now() + LEASE_MS);
      if (!delivery) return;
      const verdict = await attempt(channel, delivery, now, this.#stopping.signal);
      const isRefresh =
        channel.type === 'alertmanager' && delivery.notice.repeat && verdict.state === 'delivered';
      await (isRefresh ? forget(db, delivery) : recordAttempt(db, delivery, verdict, now()));
      this.#pausedUntil.set(
        channel.id,
        now() + (verdict.asked ? verdict.waitMs : channel.type === 'slack' ? SLACK_SPACING_MS : 0),
      );
      // The next round reads the channel again, which someone may be mending.
      if (verdict.state === 'pending') return;
    }
  }
}
