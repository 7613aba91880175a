import { eq, gt, or } from 'drizzle-orm';
import { groupBy } from '../model/collections';
import { MINUTE } from '../model/time';
import { alerts } from '../store/db/alert-schema';
import type { Db } from '../store/db/database';
import { lock } from '../store/db/locks';
import { enqueue, readPendingKeys } from './deliver/outbox';
import { planNotices } from './deliver/plan';
import type { Rule } from './detect/rule';
import { Gatherer, type ServerEvidence } from './gather';
import { RULES } from './rules';
import type { AlertSetup } from './settings/setup';
import { readChannels, readRuleSettings } from './settings/stored';
import { advance, findingsOfNewIncident, groupFor, type ServerAlert } from './state/alert';
import { judge } from './state/judge';
import { readAlerts, readSilences, writeAlerts } from './state/store-alerts';

function advanceAll(
  gathered: readonly ServerEvidence[],
  known: readonly ServerAlert[],
  now: number,
): ServerAlert[] {
  const byServer = groupBy(known, ({ alert }) => alert.serverId);
  const next = new Map(known.map((one) => [one.alert.id, one]));
  const opening: ServerAlert[] = [];
  for (const { server, checks, evidence } of gathered) {
    const own = (byServer.get(server.id) ?? []).map(({ alert }) => alert);
    // Another process or a user resolved the server's alert while the evidence was being read.
    if (own.some(({ resolvedAt }) => resolvedAt !== null && resolvedAt > evidence.notBefore)) continue;
    const firing = own.find(({ resolvedAt }) => resolvedAt === null);
    const findings = judge(firing?.findings ?? [], evidence, checks, now);
    const fresh = firing ? findingsOfNewIncident(firing, findings, now) : findings;
    const opened = advance(undefined, fresh, server, now);
    if (opened) opening.push({ alert: opened, server });
    if (!firing) continue;
    // The old alert gives way, and ends where the new trouble begins. What is still wrong fires again in the new one.
    const alert = opened
      ? { ...firing, endedAt: Math.max(firing.since, opened.since), resolvedAt: now }
      : advance(firing, findings, server, now);
    if (alert) next.set(alert.id, { alert, server });
  }
  for (const [environment, together] of groupBy(opening, ({ server }) => server.environment)) {
    const others = known.flatMap(({ alert, server }) => (server.environment === environment ? alert : []));
    const groupId = groupFor(together.length, others, now);
    for (const { alert, server } of together) next.set(alert.id, { alert: { ...alert, groupId }, server });
  }
  return [...next.values()];
}

/** Turns evidence into alerts, and alerts into outbox rows. Any number of processes may run one. */
export class Evaluator {
  readonly #gatherer: Gatherer;
  /** When a round last succeeded. */
  succeededAt = -Infinity;

  constructor(
    private readonly db: Db,
    private readonly setup: AlertSetup,
    rules: readonly Rule[] = RULES,
  ) {
    this.#gatherer = new Gatherer(db, rules);
  }

  async evaluate(now: number): Promise<void> {
    const { db, setup } = this;
    const gathered = await this.#gatherer.gather(await readRuleSettings(db, setup), now);
    await db.transaction(async (tx) => {
      await lock(tx, 'alerts');
      const known = await readAlerts(tx, or(eq(alerts.settled, false), gt(alerts.resolvedAt, now - MINUTE)));
      const current = advanceAll(gathered, known, now);
      if (current.length === 0) return;
      const plan = planNotices(current, {
        channels: await readChannels(tx, setup),
        silences: await readSilences(tx, now),
        pending: await readPendingKeys(tx),
        baseUrl: setup.baseUrl,
        now,
      });
      const before = new Map(known.map(({ alert }) => [alert.id, JSON.stringify(alert)]));
      await writeAlerts(
        tx,
        plan.alerts.filter((alert) => before.get(alert.id) !== JSON.stringify(alert)),
      );
      await enqueue(tx, plan.notices, now);
    });
    this.succeededAt = now;
  }
}
