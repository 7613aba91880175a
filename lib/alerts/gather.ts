/** Reads the evidence for the servers and series that some rule looks at. */
import { and, gte, ne, or, type SQL, sql } from 'drizzle-orm';
import { groupBy } from '../model/collections';
import { isUnnamed } from '../model/names';
import { ALL_TOOLS } from '../model/tally';
import { floorTo, MINUTE, type Range, SECOND, TICK_MS } from '../model/time';
import { alerts } from '../store/db/alert-schema';
import { isAmong } from '../store/db/bulk';
import { epochMs } from '../store/db/conditions';
import type { Db } from '../store/db/database';
import { tickRollups } from '../store/db/rollup-schema';
import { readLiveStates } from '../store/live/live-state';
import { isFiring } from '../store/servers/end-alerts';
import { readUnretired, type ServerRow } from '../store/servers/find-server';
import { Absences } from './absences';
import { BaselineCache } from './baseline-cache';
import { BASELINE_MS, BRIEF_INCIDENTS_KEPT_MS, isBrief, NO_BASELINE, outside } from './detect/baseline';
import { type Evidence, FRESH_MS, isOpen, type Scope, successes, sum } from './detect/evidence';
import type { Check, Rule } from './detect/rule';
import { BurnWatch } from './objectives/burn-watch';
import { NeedsReader } from './read-needs';
import { readMinutes, readSeries, seriesKey, WHOLE_SERVER_SCOPE, windowStart } from './read-slices';
import { RecentSlices } from './recent-slices';
import type { Alert } from './state/alert';
import { checksByServer, type RuleSetting } from './state/checks';
import { readAlerts } from './state/store-alerts';

const FULL_ROUND_EVERY_MS = 10 * SECOND;
// Between full rounds, only ticks as new as this select a server.
const NEW_TICKS_MS = 20 * SECOND;
const UNNAMED_HOLD_MS = MINUTE;
const FEW_CALLS = 200;

export interface ServerEvidence {
  server: ServerRow;
  checks: Check[];
  evidence: Evidence;
  /** The alert that was firing when the evidence was read. */
  alert?: Alert;
}

type PastAlert = Range &
  Pick<Alert, 'rule' | 'byHand' | 'closedBecause'> & { resolvedAt: number; hasOneFinding: boolean };

/** The series with a fresh tick that meets one of the conditions, and the time of each one's last such tick. */
async function readSuspectSeries(
  db: Db,
  conditions: readonly SQL[],
  now: number,
): Promise<{ serverId: number; seriesId: number; at: number }[]> {
  const { serverId, seriesId, bucket } = tickRollups;
  const isFresh = gte(bucket, floorTo(now - FRESH_MS, TICK_MS));
  return db
    .select({ serverId, seriesId, at: epochMs(sql`max(bucket)`) })
    .from(tickRollups)
    .where(and(isFresh, ne(seriesId, ALL_TOOLS), or(sql`false`, ...conditions)))
    .groupBy(serverId, seriesId);
}

async function readPastAlerts(db: Db, serverIds: number[], now: number): Promise<Map<number, PastAlert[]>> {
  const { serverId, rule, byHand, closedBecause, since, endedAt, resolvedAt } = alerts;
  const rows = await db
    .select({
      serverId,
      rule,
      byHand,
      closedBecause,
      from: since,
      to: endedAt,
      resolvedAt,
      hasOneFinding: sql<boolean>`jsonb_array_length(${alerts.findings}) = 1`,
    })
    .from(alerts)
    .where(and(isAmong(serverId, serverIds), gte(resolvedAt, now - BRIEF_INCIDENTS_KEPT_MS)));
  return groupBy(rows as (PastAlert & { serverId: number })[], (row) => row.serverId);
}

export class Gatherer {
  readonly burns = new BurnWatch();
  readonly #baselines: BaselineCache;
  readonly #recent: RecentSlices;
  readonly #absences: Absences;
  readonly #needs: NeedsReader;
  #fullRoundAt = -Infinity;

  constructor(
    private readonly db: Db,
    private readonly rules: readonly Rule[],
  ) {
    this.#baselines = new BaselineCache(db, rules);
    this.#recent = new RecentSlices(db);
    this.#absences = new Absences(db);
    this.#needs = new NeedsReader(db);
  }

  /** A rule that is turned off still selects, so that turning it off does not change what the others see. */
  async gather(
    settings: readonly RuleSetting[],
    now: number,
    refusedAt = -Infinity,
  ): Promise<ServerEvidence[]> {
    const { db, rules } = this;
    const isFullRound = now - this.#fullRoundAt >= FULL_ROUND_EVERY_MS;
    if (isFullRound) this.#fullRoundAt = now;
    this.#baselines.newRound(now);

    const all = await readUnretired(db);
    const conditions = rules.flatMap(({ looksAt }) => ('ticks' in looksAt ? looksAt.ticks : []));
    const troubles = groupBy(await readSuspectSeries(db, conditions, now), (trouble) => trouble.serverId);
    const liveOf = await readLiveStates(db, all, now);
    const firing = new Map((await readAlerts(db, isFiring)).map(({ alert }) => [alert.serverId, alert]));
    const checksOf = checksByServer(settings, rules);
    const fleet = all.map((server) => ({
      server,
      checks: checksOf(server),
      live: liveOf(server),
      alert: firing.get(server.id),
      burns: this.burns.of(server.id, now),
    }));
    const absenceOf = await this.#absences.read(fleet, { isFullRound, refusedAt }, now);
    const active = fleet.flatMap((one) => {
      const { server, checks, live, alert, burns } = one;
      const absence = absenceOf(one);
      // Another server's alert stands for this one.
      if (!absence) return [];
      const state = { server, live, isFullRound, now, burns, ...absence };
      const isSelected =
        alert ||
        troubles.get(server.id)?.some(({ at }) => isFullRound || at > now - NEW_TICKS_MS) ||
        checks.some(
          ({ rule: { looksAt }, settings: own }) => 'server' in looksAt && looksAt.server(state, own),
        );
      return isSelected ? { ...one, absence } : [];
    });
    this.#recent.forgetUnused(now);
    this.#needs.forgetOld(now);
    if (active.length === 0) return [];

    const serverIds = active.map(({ server }) => server.id);
    const seriesOf = groupBy(await readSeries(db, serverIds), (one) => one.serverId);
    const chosen = active.map(({ server, checks, live, alert }) => ({
      serverId: server.id,
      series: (seriesOf.get(server.id) ?? []).filter(
        (one) =>
          troubles.get(server.id)?.some(({ seriesId }) => seriesId === one.id) ||
          alert?.findings.some(({ tool, scope }) => (tool ?? scope.name) === one.name) ||
          checks.some(
            ({ rule: { looksAt }, settings: own }) => 'series' in looksAt && looksAt.series(one, live, own),
          ),
      ),
    }));
    const slices = await this.#recent.read(chosen, now);
    const pastOf = await readPastAlerts(db, serverIds, now);

    const isGradual = (name: string): boolean => rules.some((rule) => rule.name === name && rule.isGradual);
    const gathered: ServerEvidence[] = [];
    for (const [at, { server, checks, live, alert, absence, burns }] of active.entries()) {
      const past = pastOf.get(server.id) ?? [];
      // Resolving an alert by hand declares its calls normal, so they stay in the slices and the baseline.
      const incidents = past.filter(
        ({ byHand, rule, hasOneFinding }) => !byHand && !(hasOneFinding && isGradual(rule)),
      );
      // A call to an unnamed server moves to a named one if that server's own span arrives, so it is held back.
      const settledUntil = isUnnamed(server.name) ? now - UNNAMED_HOLD_MS : Infinity;
      const scopes = [WHOLE_SERVER_SCOPE, ...chosen[at]!.series].map(({ id, kind, name, wait }) => {
        const settled = (slices.get(seriesKey(server.id, id)) ?? []).filter(({ to }) => to <= settledUntil);
        return { id, kind, name, wait, slices: outside(incidents, settled), baseline: NO_BASELINE };
      });
      const evidence = {
        scopes,
        notBefore: Math.max(0, ...past.map(({ resolvedAt }) => resolvedAt)),
        // An alert that an edit cut short says nothing of how long the server's troubles last.
        briefIncidents: incidents.filter((one) => !one.closedBecause && isBrief(one)).map(({ rule }) => rule),
        dismissedAt: Math.max(0, ...past.map(({ byHand, resolvedAt }) => (byHand ? resolvedAt : 0))),
        live,
        burns,
        ...absence,
      };
      const round = { evidence, findings: alert?.findings ?? [], now };
      const needs = checks.flatMap(({ rule, settings: own }) => rule.looksAt.baselines?.(round, own) ?? []);
      const wanted = scopes.filter((scope) => needs.some((isNeeded) => isNeeded(scope)));
      const sudden = alert?.findings.filter(({ rule }) => !isGradual(rule)).map(({ since }) => since) ?? [];
      const from = alert && !isGradual(alert.rule) ? alert.since : Math.min(...sudden);
      const excluded = from < Infinity ? [...incidents, { from, to: now }] : incidents;
      // The whole server's baseline comes with any tool's, since a tool counts as bursty if its server does.
      for (const scope of new Set(wanted.length > 0 ? [scopes[0]!, ...wanted] : [])) {
        const { baseline, tail } = await this.#baselines.get(server.id, scope.id, excluded, now);
        Object.assign(scope, { baseline, slices: [...scope.slices, ...tail] });
      }
      if (alert && isFullRound) for (const scope of scopes) await this.#addOlderSlices(scope, alert, now);
      await this.#needs.addTo(round, { server, checks, incidents });
      gathered.push({ server, checks, evidence, alert });
    }
    return gathered;
  }

  /** A quiet scope needs more than half an hour to show that it has recovered. */
  async #addOlderSlices(scope: Scope & { id: number }, alert: Alert, now: number): Promise<void> {
    const to = windowStart(now);
    const isFiringHere = alert.findings.some(
      (finding) => isOpen(finding) && finding.scope.kind === scope.kind && finding.scope.name === scope.name,
    );
    if (!isFiringHere || alert.since >= to || sum(scope.slices, successes) >= FEW_CALLS) return;
    const from = Math.max(floorTo(alert.since, MINUTE), to - BASELINE_MS);
    const older = await readMinutes(this.db, alert.serverId, scope.id, { from, to });
    scope.slices = [...scope.slices.filter((slice) => slice.from >= to), ...older];
  }
}
