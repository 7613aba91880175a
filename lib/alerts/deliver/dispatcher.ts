import { isDeepStrictEqual } from 'node:util';
import type { Db } from '../../store/db/database';
import { typeOf } from '../channels';
import { send } from '../message/send';
import { type Channel, secretsOf, settingsOf } from '../settings/channel';
import type { AlertConfig } from '../settings/setup';
import { readChannels } from '../settings/stored';
import { changeAlerting } from '../state/store-state';
import type { Attempt } from './attempts';
import { claim, readDueChannels, recordAttempt } from './outbox';
import { type AttemptReport, reportOn } from './retry';

export async function sendOnce(
  { channel, delivery }: Attempt,
  now: () => number,
  stopping?: AbortSignal,
): Promise<AttemptReport> {
  const type = typeOf(channel);
  const answer = await send(
    type.format(delivery.notice, settingsOf(channel), { id: delivery.id, now: now() }),
    stopping,
  );
  const tried = { number: delivery.attempts + 1, jitter: Math.random(), secrets: secretsOf(channel) };
  const report = reportOn(answer, type, tried, now());
  return stopping?.aborted && 'failure' in answer ? { ...report, outcome: 'interrupted' } : report;
}

/** Empties the outbox. Each channel has a lane of its own, so a dead one delays no other. */
export class Dispatcher {
  readonly #lanes = new Map<string, Promise<void>>();
  readonly #stopping = new AbortController();
  /** The configuration's channels, as they were when the state machine was last told of them. */
  #known: readonly Channel[] | undefined;

  constructor(
    private readonly db: Db,
    private readonly config: AlertConfig,
    private readonly now: () => number,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Starts a lane for each channel that has something due, and does not wait for them. */
  async dispatch(): Promise<void> {
    const { db, config, now } = this;
    const [known, { channels: current }] = [this.#known, config];
    if (known !== current) {
      const channels = current.filter((one) => !known?.some((old) => isDeepStrictEqual(old, one)));
      await changeAlerting(db, now(), (apply) => apply({ type: 'started', channels }));
      this.#known = current;
    }
    const due = await readDueChannels(db, now());
    if (due.length === 0) return;
    for (const { id } of await readChannels(db, config)) {
      if (!due.includes(id) || this.#lanes.has(id)) continue;
      this.#lanes.set(
        id,
        this.#drain(id)
          .catch(this.onError)
          .finally(() => this.#lanes.delete(id)),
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

  async #drain(channelId: string): Promise<void> {
    const { db, config, now } = this;
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      const attempt = await claim(db, config, channelId, now());
      if (!attempt) return;
      const report = await sendOnce(attempt, now, signal);
      await recordAttempt(db, attempt, report, now());
      // After a failure the lane ends, so that a receiver in trouble is not sent the whole queue at once.
      if (report.outcome !== 'delivered') return;
    }
  }
}
