import { formatAge, formatCount, plural } from '../../model/format';
import { isContentMethod } from '../../model/methods';
import { MINUTE } from '../../model/time';
import { silenceExcusedUntil } from '../detect/by-hand';
import { type Evidence, isOpen, type Round, workScopes } from '../detect/evidence';
import type { Rule } from '../detect/rule';
import { isOverdue } from '../detect/traffic';
import { tunable, type Tuning } from '../detect/tuning';
import { readPastTraffic } from '../read-traffic';

const NAME = 'traffic_stopped';
const SAME_OUTAGE_MS = 5 * MINUTE;

/** Whether another finding, or an alert that was resolved by hand, has told of the outage in which the calls stopped. */
function isToldOf({ evidence: { dismissedAt = 0 }, findings }: Round, lastCallAt: number): boolean {
  return (
    dismissedAt >= lastCallAt ||
    findings.some(
      ({ rule, servers, severity, firedAt }) =>
        rule !== NAME && !servers && severity === 'critical' && firedAt > lastCallAt - SAME_OUTAGE_MS,
    )
  );
}

function adviceFor({ live }: Evidence): string {
  return live?.reporting
    ? 'The process still reports, so check its listener, the route to it and its callers'
    : 'Check that it is up and exporting, or retire it if it is gone for good';
}

export const trafficStopped: Rule<Tuning> = {
  name: NAME,
  label: 'Traffic stopped',
  description: 'Steady calls have stopped, at a time of day and week at which they usually go on.',
  rank: 55,
  status: 'silent',
  settings: tunable({ severity: 'critical', minCount: 30 }),
  looksAt: {
    server: (state, tuning) => state.isFullRound && isOverdue(state, tuning.minCount, state.now),
    series: isContentMethod,
    baselines: null,
  },
  read(round, { minCount, severity }, last) {
    const { evidence, now } = round;
    const { traffic, scopes } = evidence;
    const open = last && isOpen(last) ? last : undefined;
    const silence = (since: number): string => `No calls for ${formatAge(now - since)}`;
    if (open) {
      // Whether the calls that are back succeed is for the other rules to say.
      const slices = workScopes(scopes).flatMap((scope) => scope.slices);
      if (slices.some(({ from, calls, callerErrors }) => from >= open.since && calls + callerErrors > 0))
        return 'healthy';
      const summary = open.summary.replace(/^[^;]*/, silence(open.since));
      return {
        tool: null,
        summary,
        count: 0,
        of: open.of,
        since: open.since,
        ...(open.severity === 'warning' && { severity: 'warning' }),
      };
    }
    if (!traffic?.usual || !isOverdue(evidence, minCount, now)) return 'unknown';
    const { lastCallAt, usual } = traffic;
    if (isToldOf(round, lastCallAt)) return 'unknown';
    const heardSince = silenceExcusedUntil(evidence.live, lastCallAt);
    if (!isOverdue({ traffic, heardSince }, minCount, now)) return 'unknown';
    const perHour = Number((60 * usual.perMinute).toPrecision(2));
    return {
      tool: null,
      summary: `${silence(lastCallAt)}; usually ${formatCount(perHour)} or more an hour at this time, going by ${plural(usual.days, 'earlier day')}. ${adviceFor(evidence)}`,
      count: 0,
      of: Math.round((usual.perMinute * (now - lastCallAt)) / MINUTE),
      // The last call is no part of the incident.
      since: lastCallAt + 1,
      // Until a whole week is known, this may be the first weekend.
      severity: usual.knowsWeek ? severity : 'warning',
    };
  },
  replay: {
    series: isContentMethod,
    async readAbsence(db, server, range) {
      const trafficAt = await readPastTraffic(db, server.id, range);
      return (now) => ({ traffic: trafficAt(now) });
    },
  },
  symptom: { shows: [] },
  distortsCalls: false,
};
