/** Works out, for the whole fleet, which servers are missed and which of them share one alert. */
import { and, eq, isNull, sql } from 'drizzle-orm';
import { groupBy } from '../model/collections';
import { MINUTE, SECOND } from '../model/time';
import { alerts } from '../store/db/alert-schema';
import type { Db } from '../store/db/database';
import type { LiveState } from '../store/live/live-state';
import type { ServerRow } from '../store/servers/find-server';
import { type Finding, FRESH_MS, isOpen } from './detect/evidence';
import type { Absence, Check, Rule } from './detect/rule';
import { findSilentGroup, isMissed, missedSince, TOGETHER_MS, type Unheard } from './detect/silent-together';
import { isOverdue, silentFrom } from './detect/traffic';
import type { Tuning } from './detect/tuning';
import { Hearing } from './hearing';
import { TrafficCache } from './read-traffic';
import { fleetSilent } from './rules/fleet-silent';
import { probeFailing } from './rules/probe-failing';
import { serverSilent } from './rules/server-silent';
import { trafficStopped } from './rules/traffic-stopped';
import type { Alert } from './state/alert';
import { rulesSilencedUntil } from './state/silence';
import { readAlerts, readSilences } from './state/store-alerts';

const FEW_CALLS = 5;
// A server's own last span ends within this time of its last heartbeat.
const AFTER_HEARTBEAT_MS = 30 * SECOND;
// Once a group's first servers are back, the others get this long to report.
const RETURN_MS = MINUTE;

interface Watched {
  server: ServerRow;
  checks: readonly Check[];
  live: LiveState;
  alert: Alert | undefined;
}

type Member = Unheard & {
  id: number;
  name: string;
  hasAlert: boolean;
  isDoubtful: boolean;
  shared: Finding | undefined;
};

/** One round's groups, by the ids of their servers. */
interface Sharing {
  leads: Map<number, Absence['silentTogether']>;
  members: Set<number>;
  /** These are not judged for now, though no alert stands for them. */
  held: Set<number>;
}

function share(sharing: Sharing, lead: Member, members: readonly Member[], since: number): void {
  sharing.leads.set(lead.id, {
    servers: members.map(({ name }) => name).toSorted(),
    since,
    isDoubtful: members.every(({ isDoubtful }) => isDoubtful),
  });
  for (const { id } of members) sharing.members.add(id);
}

/** A group lasts while its lead and enough others are missed. */
function continueGroups(all: readonly Member[], sharing: Sharing, now: number): void {
  for (const lead of all) {
    if (!lead.shared) continue;
    const listed = new Set(lead.shared.servers);
    const candidates = all
      .filter(({ id, hasAlert }) => id === lead.id || !(hasAlert || sharing.members.has(id)))
      // A restart forgets how many calls a server has missed, but the finding remembers that it had.
      .map((one): Member =>
        listed.has(one.name) && one.lastSeenAt < now - TOGETHER_MS ? { ...one, absence: 'likely' } : one,
      );
    const members = missedSince(candidates, lead.shared.since);
    if (members.length >= lead.minCount && members.some(({ id }) => id === lead.id))
      share(sharing, lead, members, lead.shared.since);
  }
}

/** When the server last sent a heartbeat, if it is meant to keep sending them. */
const lastHeartbeatOf = ({ silentSince, lastingHeardAt }: LiveState): number | null =>
  silentSince ?? lastingHeardAt;

/** Callers' spans may take another way than the server's own, and then still show whether its calls succeed. */
const isSeenByCallers = ({ server, live: { silentSince } }: Watched, now: number): boolean =>
  silentSince !== null &&
  (server.lastSeenAt ?? 0) > Math.max(silentSince + AFTER_HEARTBEAT_MS, now - FRESH_MS);

function tuningOf({ checks }: Watched, rule: Pick<Rule, 'name'>): Tuning | undefined {
  const { settings } = checks.find((check) => check.rule.name === rule.name) ?? {};
  return settings?.enabled ? (settings as Tuning) : undefined;
}

/** A stopped collector does not fail a probe, so that is the server's own trouble. */
const failsProbes = (one: Watched): boolean =>
  !!one.live.probe?.isFresh &&
  one.live.probe.failure?.kind !== 'overridden' &&
  one.live.probe.failures >= (tuningOf(one, probeFailing)?.minCount ?? Infinity);

/** The finding with which an alert stands for several servers. */
export const sharedFindingOf = (alert: Pick<Alert, 'findings'> | undefined): Finding | undefined =>
  alert?.findings.find((finding) => finding.rule === fleetSilent.name && isOpen(finding));

export const isShared = sql`${alerts.findings} @> ${JSON.stringify([{ rule: fleetSilent.name }])}::text::jsonb`;

export class Absences {
  readonly #traffic: TrafficCache;
  readonly #hearing = new Hearing();
  /** The servers that a shared alert stood for in the last round. */
  #members = new Set<number>();
  readonly #releasedAt = new Map<number, number>();

  constructor(private readonly db: Db) {
    this.#traffic = new TrafficCache(db);
  }

  /** Gives nothing for a server that must not be judged, since another's alert stands for it or soon may. */
  async read(
    fleet: readonly Watched[],
    { isFullRound, refusedAt }: { isFullRound: boolean; refusedAt: number },
    now: number,
  ): Promise<(one: Watched) => Absence | undefined> {
    this.#hearing.newRound(fleet, refusedAt, now);
    if (isFullRound) {
      const watched = fleet.map((one) => ({
        serverId: one.server.id,
        lastCallAt: one.server.lastCallAt,
        heardSince: this.#heardSince(one.server.id),
        minCount: tuningOf(one, trafficStopped)?.minCount ?? null,
      }));
      await this.#traffic.update(watched, now);
    }

    const sharing: Sharing = { leads: new Map(), members: new Set(), held: new Set() };
    for (const own of groupBy(fleet, ({ server }) => server.environment).values()) {
      const all = own.flatMap((one) => this.#memberOf(one, now) ?? []);
      continueGroups(all, sharing, now);
      for (const { id, absence } of all.filter((one) => !sharing.members.has(one.id))) {
        if (this.#members.has(id)) this.#releasedAt.set(id, now);
        if (isMissed({ absence }) && now - (this.#releasedAt.get(id) ?? -Infinity) < RETURN_MS)
          sharing.held.add(id);
      }
      const free = all.filter(
        ({ id, hasAlert }) => !hasAlert && !sharing.members.has(id) && !sharing.held.has(id),
      );
      if (free.some(({ absence }) => absence === 'sure'))
        await this.#startGroup(free, own[0]!.server.environment, sharing, now);
    }
    const { leads, members, held } = sharing;
    this.#members = members;
    return (one) => {
      const { id, lastCallAt } = one.server;
      const isInSharedAlert =
        (members.has(id) || held.has(id)) && !leads.has(id) && !one.alert && !failsProbes(one);
      if (isInSharedAlert && !isSeenByCallers(one, now)) return undefined;
      return {
        heardSince: this.#heardSince(id),
        traffic: this.#traffic.get(id, lastCallAt),
        silentTogether: leads.get(id),
        isInSharedAlert,
      };
    };
  }

  async #startGroup(
    free: readonly Member[],
    environment: string,
    sharing: Sharing,
    now: number,
  ): Promise<void> {
    const dismissed = new Set(missedSince(free, await this.#readDismissedAt(environment)));
    const silences = await readSilences(this.db, now);
    const ownRules = [serverSilent.name, trafficStopped.name];
    const group = findSilentGroup(
      free.filter((one) => !dismissed.has(one)),
      ({ name }) => rulesSilencedUntil(ownRules, { name, environment }, silences, now) === null,
      now,
    );
    if (group?.lead) share(sharing, group.lead, group.members, group.since);
    for (const { id } of [...dismissed, ...(group?.members ?? [])]) sharing.held.add(id);
  }

  #heardSince(serverId: number): number {
    return Math.max(this.#hearing.since(serverId), this.#releasedAt.get(serverId) ?? -Infinity);
  }

  #memberOf(one: Watched, now: number): Member | undefined {
    const { id, name, lastSeenAt, lastCallAt } = one.server;
    const tuning = tuningOf(one, fleetSilent);
    if (!tuning || lastSeenAt === null) return undefined;
    const [absence, heartbeatAt] = [this.#absenceOf(one, now), lastHeartbeatOf(one.live)];
    return {
      id,
      name,
      lastSeenAt: heartbeatAt ?? lastSeenAt,
      absence,
      minCount: tuning.minCount,
      hasAlert: !!one.alert,
      isDoubtful: heartbeatAt === null && !this.#traffic.get(id, lastCallAt)?.usual?.knowsWeek,
      shared: sharedFindingOf(one.alert),
    };
  }

  #absenceOf(one: Watched, now: number): Unheard['absence'] {
    const { server, live } = one;
    if (live.silentSince !== null) return tuningOf(one, serverSilent) ? 'sure' : 'late';
    if (lastHeartbeatOf(live) !== null) return live.reporting ? 'due' : 'late';
    const [traffic, heardSince] = [
      this.#traffic.get(server.id, server.lastCallAt),
      this.#heardSince(server.id),
    ];
    if (!traffic || live.reporting || live.stoppedAt !== null) return null;
    if (isOverdue({ traffic, heardSince }, tuningOf(one, trafficStopped)?.minCount ?? Infinity, now))
      return 'sure';
    return (traffic.perMinute * (now - silentFrom(server.lastSeenAt ?? now, heardSince))) / MINUTE >=
      FEW_CALLS
      ? 'likely'
      : null;
  }

  /** The start of the last shared alert that someone resolved by hand. Its servers must not page one after another. */
  async #readDismissedAt(environment: string): Promise<number> {
    // Retiring the server under which the alert is filed says nothing about the others.
    const isDismissed = and(eq(alerts.byHand, true), isNull(alerts.closedBecause));
    const dismissed = await readAlerts(this.db, and(isDismissed, isShared));
    const own = dismissed.filter(({ server }) => server.environment === environment);
    return Math.max(-Infinity, ...own.map(({ alert }) => sharedFindingOf(alert)?.since ?? -Infinity));
  }
}
