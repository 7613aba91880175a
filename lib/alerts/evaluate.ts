import { isDeepStrictEqual } from 'node:util';
import { idsOf } from '../model/collections';
import type { Db } from '../store/db/database';
import { readUnretired } from '../store/servers/find-server';
import { Explainer, type ExplainerOptions } from './cause/explainer';
import type { Rule } from './detect/rule';
import { Gatherer } from './gather';
import { RULES } from './rules';
import { readProfiles } from './servers/profile';
import type { AlertSetup } from './settings/setup';
import { readChannels, readRuleSettings } from './settings/stored';
import { changeAlerting } from './state/store-state';

/** Turns evidence into alerts, and alerts into outbox rows. Any number of processes may run one. */
export class Evaluator {
  readonly #gatherer: Gatherer;
  readonly #explainer: Explainer;
  /** When a round last succeeded. */
  succeededAt = -Infinity;

  constructor(
    private readonly db: Db,
    private readonly setup: AlertSetup,
    rules: readonly Rule[] = RULES,
    causes: ExplainerOptions = {},
  ) {
    this.#gatherer = new Gatherer(db, rules);
    this.#explainer = new Explainer(db, causes);
  }

  /** Reads how fast the objectives are burning, for the rounds that follow. It takes its own connection, so that it delays none. */
  refreshBurns(db: Db, now: number): Promise<void> {
    return this.#gatherer.burns.refresh(db, this.setup, now);
  }

  /** `refusedAt` is when this process last turned spans away, which makes a silence up to then its own. */
  async evaluate(now: number, refusedAt?: number): Promise<void> {
    const { db, setup } = this;
    const settings = await readRuleSettings(db, setup);
    const gathered = await this.#gatherer.gather(settings, now, refusedAt);
    const { troubled, blames } = await this.#explainer.beforeRound(gathered, now);
    const profileOf = troubled.length > 0 ? await readProfiles(db, setup) : undefined;
    const { alerts } = await changeAlerting(db, now, async (apply, tx) => {
      // Another process may have acted on a newer edit of the rules already, which this round must not undo.
      const isCurrent = isDeepStrictEqual(settings, await readRuleSettings(tx, setup));
      // An alert on a server that was retired or merged meanwhile would never be judged again.
      const present = new Set(troubled.length > 0 ? idsOf(await readUnretired(tx)) : []);
      const channels = await readChannels(tx, setup);
      return apply({
        type: 'round',
        gathered: isCurrent ? troubled.filter(({ server }) => present.has(server.id)) : [],
        blames,
        channels,
        profileOf,
        baseUrl: setup.baseUrl,
      });
    });
    this.succeededAt = now;
    await this.#explainer.afterRound([...alerts.values()], now);
  }
}
