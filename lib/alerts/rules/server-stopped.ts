import { formatAge, plural } from '../../model/format';
import { isContentMethod } from '../../model/methods';
import { DAY, HOUR, MINUTE, type Range, SECOND } from '../../model/time';
import type { Db } from '../../store/db/database';
import type { ServerRow } from '../../store/servers/find-server';
import {
  type Evidence,
  isOpen,
  type Lifetime,
  NO_LIVE_STATE,
  type Round,
  sum,
  workScopes,
} from '../detect/evidence';
import type { Rule } from '../detect/rule';
import { LAST_CALLS_MS } from '../detect/traffic';
import { tunable, type Tuning } from '../detect/tuning';
import { readLifetimes } from '../read-needs';
import { readPastTraffic } from '../read-traffic';

/** A replacement gets this long to report, and some of it must come after Tailwatch's own start. */
const REPLACE = { ms: 2 * MINUTE, heardMs: 30 * SECOND };
/** A platform that scales to zero waits for a minute or more without calls, so a busy server's last call is newer. */
const LAST_CALL_MS = 55 * SECOND;
const HABIT = {
  sameTimeMs: 30 * MINUTE,
  nearMs: 6 * HOUR,
  inOneDay: 2,
  timesOfDay: 3,
  plannedMs: HOUR,
  unknownMs: 3 * HOUR,
};

/** The stretches between instances in which none was up for longer than a replacement takes. */
function downtimesOf(lifetimes: readonly Lifetime[]): Range[] {
  const downtimes: Range[] = [];
  let upUntil: number | undefined;
  for (const { from, to } of lifetimes.toSorted((a, b) => a.from - b.from)) {
    if (upUntil !== undefined && from - upUntil >= REPLACE.ms) downtimes.push({ from: upUntil, to: from });
    upUntil = Math.max(upUntil ?? to, to);
  }
  return downtimes;
}

/** Whether the server often has no instance, or had none at this time on another day. */
function scalesToZero({ lifetimes, incidents }: NonNullable<Evidence['uptime']>, stoppedAt: number): boolean {
  // A downtime that set off an alert and was soon mended was an outage, and no habit.
  const starts = downtimesOf(lifetimes.filter(({ isLongLived }) => isLongLived))
    .filter(
      ({ from, to }) =>
        to - from >= HABIT.plannedMs || !incidents.some((one) => one.from < to && from < one.to),
    )
    .map(({ from }) => stoppedAt - from);
  const offsets = starts
    .flatMap((ago) => (ago > DAY / 2 ? ago - Math.round(ago / DAY) * DAY : []))
    .filter((offset) => Math.abs(offset) <= HABIT.nearMs);
  // A batch's end varies, and it may come further from the others the more they vary, and the fewer they are.
  const spreadMs = Math.max(...offsets) - Math.min(...offsets);
  const slackMs = HABIT.sameTimeMs + 2 * spreadMs + HABIT.unknownMs / offsets.length;
  return (
    offsets.some((offset) => Math.abs(offset) <= slackMs) ||
    starts.filter((ago) => ago < DAY).length >= HABIT.inOneDay ||
    new Set(starts.map((ago) => Math.round((ago % DAY) / (2 * HOUR)))).size >= HABIT.timesOfDay
  );
}

/** A replacement without the shim shows only in its calls. */
const hasAnsweredSince = ({ scopes }: Evidence, since: number): boolean =>
  workScopes(scopes).some(({ slices }) => slices.some(({ from, ok }) => ok > 0 && from >= since));

/** When a busy server's last instance stopped, if nothing has replaced it in time. */
function unreplacedStop(
  { evidence, now }: Round,
  { minCount }: Tuning,
): { at: number; calls: number } | undefined {
  const { live, scopes, traffic, heardSince = 0, notBefore } = evidence;
  const at = live?.stoppedAt;
  if (!at) return undefined;
  const dueAt = at + REPLACE.ms;
  // An alert that ended before the replacement was due, as one about a hung call does, has not told of the stop.
  if (now < dueAt || notBefore >= dueAt || now - heardSince < REPLACE.heardMs) return undefined;
  // Slices leave out past incidents, so they serve only while callers still report their attempts.
  const calls =
    traffic?.lastCalls ??
    sum(scopes[0]!.slices, (slice) => (slice.to > at - LAST_CALLS_MS && slice.from <= at ? slice.calls : 0));
  const wasBusy = calls >= minCount && (traffic?.lastCallAt ?? now) >= at - LAST_CALL_MS;
  return wasBusy && !hasAnsweredSince(evidence, at + LAST_CALL_MS) ? { at, calls } : undefined;
}

async function readPastStops(
  db: Db,
  server: ServerRow,
  range: Range,
): Promise<(now: number) => Pick<Evidence, 'live' | 'traffic'>> {
  const lifetimes = await readLifetimes(db, server.id, range.to);
  const trafficAt = await readPastTraffic(db, server.id, range);
  return (now) => {
    const begun = lifetimes.filter(({ from }) => from <= now);
    const liveInstances = begun.filter(({ to }) => to > now).length;
    const last = begun.reduce<Lifetime | undefined>(
      (latest, one) => (one.to > (latest?.to ?? 0) ? one : latest),
      undefined,
    );
    const hasStopped =
      liveInstances === 0 && last?.hasStopped && last.isLongLived && last.to > now - HOUR - REPLACE.ms;
    return {
      live: {
        ...NO_LIVE_STATE,
        liveInstances,
        reporting: liveInstances > 0,
        stoppedAt: hasStopped ? last.to : null,
      },
      traffic: trafficAt(now),
    };
  };
}

export const serverStopped: Rule<Tuning> = {
  name: 'server_stopped',
  label: 'Server stopped',
  description: 'The last instance of a busy HTTP server shut down, and none has replaced it in two minutes.',
  rank: 52,
  status: 'silent',
  settings: tunable({ severity: 'critical', minCount: 20 }),
  looksAt: {
    server: ({ live: { stoppedAt }, isFullRound, now }) =>
      isFullRound && stoppedAt !== null && now - stoppedAt >= REPLACE.ms,
    series: isContentMethod,
    baselines: null,
  },
  needs: (round, tuning) => ({ uptime: !!unreplacedStop(round, tuning) }),
  read(round, tuning, last) {
    const { evidence, now } = round;
    const { live, uptime } = evidence;
    if (!live) return 'unknown';
    if (live.liveInstances > 0) return live.reporting ? 'healthy' : 'unknown';
    const open = last && isOpen(last) ? last : undefined;
    if (open && hasAnsweredSince(evidence, open.firedAt)) return 'healthy';
    const stop = open ? { at: open.since, calls: open.of } : unreplacedStop(round, tuning);
    if (!stop || (!open && (!uptime || scalesToZero(uptime, stop.at)))) return 'unknown';
    return {
      tool: null,
      summary: `The last instance shut down ${formatAge(now - stop.at)} ago, after ${plural(stop.calls, 'call')} in 5 min, and none has replaced it. Start one, or retire the server if it is gone for good`,
      count: 0,
      of: stop.calls,
      since: stop.at,
    };
  },
  replay: { series: isContentMethod, readAbsence: readPastStops },
  symptom: { shows: [] },
  distortsCalls: false,
};
