/** Reads the detector's evidence, for the servers on which something may be wrong. */
import { and, gte, ne, sql } from 'drizzle-orm';
import { groupBy } from '../model/group-by';
import { isUnnamed } from '../model/names';
import { ALL_TOOLS } from '../model/tally';
import { floorTo, MINUTE, type Range, SECOND, TICK_MS } from '../model/time';
import { alerts } from '../store/db/alert-schema';
import { isAmong } from '../store/db/bulk';
import type { Db } from '../store/db/database';
import { series, tickRollups } from '../store/db/schema';
import { isRefusing } from '../store/live/circuits';
import { readLiveStates } from '../store/live/live-state';
import { isFiring } from '../store/servers/end-alerts';
import { readUnretired, type ServerRow } from '../store/servers/find-server';
import type { Alert } from './alert';
import { BASELINE_MS, BLIPS_KEPT_MS, isBlip, LEAST_SLOW_MS, NO_BASELINE, overlaps } from './detect/baseline';
import { watches } from './detect/conditions';
import { type Evidence, FRESH_MS, LEAST_WINDOW_CALLS, type LiveState, type Scope } from './detect/evidence';
import { isOpen } from './detect/judge';
import { isSuspect, SPIKE_RULES } from './detect/spikes';
import { Habits } from './habits';
import { readMinutes, seriesKey, windowStart } from './read-slices';
import { RecentSlices } from './recent-slices';
import { rulesFor, type RuleSetting, type ServerRules } from './rules';
import { readAlerts } from './store-alerts';

// Between thorough rounds, only trouble as new as this is looked into.
const NEWS_MS = 20 * SECOND;
const THOROUGH_EVERY_MS = 10 * SECOND;
const UNNAMED_HOLD_MS = MINUTE;
const FEW_CALLS = 200;

export interface Case {
  server: ServerRow;
  rules: ServerRules;
  evidence: Evidence;
}

type Series = Pick<typeof series.$inferSelect, 'id' | 'name' | 'wait'> & { kind: 'tool' | 'job' };
type Past = Range & Pick<Alert, 'rule' | 'byHand'> & { resolvedAt: number };

/** When each series last had a bad, failed or possibly slow call, within the last two minutes. */
async function readTroubles(
  db: Db,
  now: number,
): Promise<{ serverId: number; seriesId: number; at: number }[]> {
  const ticks = tickRollups;
  // True whenever one success in twenty, or more, took a second.
  const maybeSlow = sql`latency_sum_ms >= ${LEAST_SLOW_MS}::float8 * greatest(1, ok / 20.0)`;
  return db
    .select({
      serverId: ticks.serverId,
      seriesId: ticks.seriesId,
      at: sql<number>`date_part('epoch', max(bucket)) * 1000`,
    })
    .from(ticks)
    .where(
      and(
        gte(ticks.bucket, floorTo(now - FRESH_MS, TICK_MS)),
        ne(ticks.seriesId, ALL_TOOLS),
        sql`(timeout + client_timeout + error + disconnected + rejected + lost > 0 or ${maybeSlow})`,
      ),
    )
    .groupBy(ticks.serverId, ticks.seriesId);
}

async function readPast(db: Db, serverIds: number[], now: number): Promise<Map<number, Past[]>> {
  const { serverId, rule, byHand, since, endedAt, resolvedAt } = alerts;
  const rows = await db
    .select({ serverId, rule, byHand, from: since, to: endedAt, resolvedAt })
    .from(alerts)
    .where(and(isAmong(serverId, serverIds), gte(resolvedAt, now - BLIPS_KEPT_MS)));
  return groupBy(rows as (Past & { serverId: number })[], (row) => row.serverId);
}

const looksWrong = ({ circuits, running, jobs, silentSince }: LiveState): boolean =>
  silentSince !== null ||
  circuits.some(isRefusing) ||
  running.some((call) => call.stuck) ||
  jobs.some((job) => job.marks.includes('stalled'));

/** Half an hour of its calls is too few to tell. */
const isQuietAndTroubled = ({ slices }: Scope, now: number): boolean =>
  slices.reduce((sum, slice) => sum + slice.calls, 0) < LEAST_WINDOW_CALLS &&
  slices.some((slice) => slice.to > now - FRESH_MS && slice.bad + slice.errors > 0);

export class Gatherer {
  readonly #habits: Habits;
  readonly #recent: RecentSlices;
  #thoroughAt = -Infinity;

  constructor(private readonly db: Db) {
    this.#habits = new Habits(db);
    this.#recent = new RecentSlices(db);
  }

  async gather(settings: readonly RuleSetting[], now: number): Promise<Case[]> {
    const { db } = this;
    const thorough = now - this.#thoroughAt >= THOROUGH_EVERY_MS;
    if (thorough) this.#thoroughAt = now;
    this.#habits.newRound(now);

    const all = await readUnretired(db);
    const troubles = groupBy(await readTroubles(db, now), (trouble) => trouble.serverId);
    const liveOf = await readLiveStates(db, all, now);
    const firing = new Map((await readAlerts(db, isFiring)).map(({ alert }) => [alert.serverId, alert]));
    const active = all
      .map((server) => ({
        server,
        rules: rulesFor(settings, server),
        live: liveOf(server),
        alert: firing.get(server.id),
      }))
      .filter(({ server, rules, live, alert }) => {
        const hasNews = troubles.get(server.id)?.some(({ at }) => thorough || at > now - NEWS_MS);
        return alert || hasNews || looksWrong(live) || (thorough && rules.thresholds.length > 0);
      });
    this.#recent.forgetUnused(now);
    if (active.length === 0) return [];

    const serverIds = active.map(({ server }) => server.id);
    const known = await db
      .select()
      .from(series)
      .where(and(isAmong(series.serverId, serverIds), ne(series.kind, 'method')));
    const seriesOf = groupBy(known, (one) => one.serverId);
    const chosen = active.map(({ server, rules, live, alert }) =>
      ((seriesOf.get(server.id) ?? []) as Series[]).filter(
        (one) =>
          troubles.get(server.id)?.some(({ seriesId }) => seriesId === one.id) ||
          alert?.findings.some(({ tool }) => tool === one.name) ||
          live.running.some((call) => call.stuck && call.tool === one.name) ||
          rules.thresholds.some((threshold) => watches(threshold, one)),
      ),
    );
    const slices = await this.#recent.read(
      serverIds.map((serverId, at) => ({ serverId, series: chosen[at]! })),
      now,
    );
    const pastOf = await readPast(db, serverIds, now);

    const cases: Case[] = [];
    for (const [at, { server, rules, live, alert }] of active.entries()) {
      const past = pastOf.get(server.id) ?? [];
      // What someone resolved by hand, they have called normal.
      const incidents = past.filter(({ byHand }) => !byHand);
      // The server's own span may yet arrive, and take these calls with it.
      const settledUntil = isUnnamed(server.name) ? now - UNNAMED_HOLD_MS : Infinity;
      const whole = { id: ALL_TOOLS, kind: 'server', name: null, wait: false } as const;
      const scopes = [whole, ...chosen[at]!].map(({ id, kind, name, wait }) => {
        const own = (slices.get(seriesKey(server.id, id)) ?? []).filter(
          (slice) => slice.to <= settledUntil && !incidents.some((incident) => overlaps(slice, incident)),
        );
        return { id, kind, name, wait, slices: own, baseline: NO_BASELINE };
      });
      // The server's error test needs to know which of its tools fail by habit.
      const isPooling = alert?.findings.some(
        ({ rule, scope }) => rule === 'error_spike' && scope.kind === 'server',
      );
      const needsAll =
        isPooling ||
        isSuspect('error_spike', scopes[0]!, rules, now) ||
        live.running.some((call) => call.stuck);
      const excluded = alert ? [...incidents, { from: alert.since, to: now }] : incidents;
      const wanted = scopes.filter(
        (scope) =>
          needsAll ||
          isQuietAndTroubled(scope, now) ||
          SPIKE_RULES.some((rule) => isSuspect(rule, scope, rules, now)),
      );
      // A tool is bursty if its server is.
      for (const scope of new Set(wanted.length > 0 ? [scopes[0]!, ...wanted] : [])) {
        const { baseline, tail } = await this.#habits.of(server.id, scope.id, excluded, now);
        Object.assign(scope, { baseline, slices: [...scope.slices, ...tail] });
      }
      if (alert && thorough) for (const scope of scopes) await this.#lengthen(scope, alert, now);
      const notBefore = Math.max(0, ...past.map(({ resolvedAt }) => resolvedAt));
      cases.push({
        server,
        rules,
        evidence: { scopes, notBefore, blips: incidents.filter(isBlip).map(({ rule }) => rule), live },
      });
    }
    return cases;
  }

  /** A quiet scope needs more than half an hour to show that it has recovered. */
  async #lengthen(scope: Scope & { id: number }, alert: Alert, now: number): Promise<void> {
    const to = windowStart(now);
    const isFiringHere = alert.findings.some(
      (finding) => isOpen(finding) && finding.scope.kind === scope.kind && finding.scope.name === scope.name,
    );
    if (
      !isFiringHere ||
      alert.since >= to ||
      scope.slices.reduce((sum, slice) => sum + slice.ok, 0) >= FEW_CALLS
    )
      return;
    const from = Math.max(floorTo(alert.since, MINUTE), to - BASELINE_MS);
    const older = await readMinutes(this.db, alert.serverId, scope.id, { from, to });
    scope.slices = [...scope.slices.filter((slice) => slice.from >= to), ...older];
  }
}
