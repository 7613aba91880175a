/** What a rule would have done over the last week: the detector itself, run over the stored figures. */
import { setImmediate as breathe } from 'node:timers/promises';
import { and, eq, gte, ne } from 'drizzle-orm';
import { ALL_TOOLS } from '../model/tally';
import { ceilTo, DAY, HOUR, iso, MINUTE, type Range } from '../model/time';
import type { Db } from '../store/db/database';
import { KEEP } from '../store/db/retention';
import { circuitChanges, series } from '../store/db/schema';
import type { ServerRow } from '../store/servers/find-server';
import { BASELINE_MS, baselineOf, isBlip, NO_BASELINE, overlaps } from './detect/baseline';
import { watches } from './detect/conditions';
import { type Evidence, type Finding, LONGEST_WINDOW_MS, type Scope, type Slice } from './detect/evidence';
import { headlineOf, isOpen, judge, spanOf } from './detect/judge';
import { isSuspect, SPIKE_RULES } from './detect/spikes';
import { discounted, readSlices, seriesKey, type Slices } from './read-slices';
import { BUILT_IN_RULES, type RuleName, rulesFor, type RuleSetting, type ServerRules } from './rules';

const WEEK_MS = 7 * DAY;

export interface Replay {
  /** Stuck calls, stalled jobs and silence leave no history to replay. */
  replayable: boolean;
  from: string;
  /** Before this there are only hourly figures, in which a short spike can hide. */
  byMinuteFrom: string;
  to: string;
  alerts: { firedAt: string; resolvedAt: string | null; summary: string }[];
}

type History = Omit<Scope, 'baseline' | 'slices'> & {
  all: Slice[];
  next: number;
  learned?: { at: number; baseline: Scope['baseline'] };
};
type Incident = Range & { rule: RuleName; resolvedAt: number };

/** The rules of the server, with this one as it is drafted and all others off. */
function only(draft: RuleSetting, settings: readonly RuleSetting[], server: ServerRow): ServerRules {
  const here = { server: server.name, environment: server.environment };
  const others = BUILT_IN_RULES.filter((rule) => rule !== draft.rule).map((rule) => ({
    rule,
    ...here,
    enabled: false,
  }));
  return rulesFor(
    [...settings.filter(({ rule }) => rule !== 'threshold'), ...others, { ...draft, ...here }],
    server,
  );
}

async function readHistories(
  db: Db,
  server: ServerRow,
  draft: RuleSetting,
  times: { from: number; minutesFrom: number; to: number },
): Promise<History[]> {
  const own = await db
    .select()
    .from(series)
    .where(and(eq(series.serverId, server.id), ne(series.kind, 'method')));
  const whole = { id: ALL_TOOLS, kind: 'server', name: null, wait: false };
  const scopes = ([whole, ...own] as (Omit<Scope, 'baseline' | 'slices'> & { id: number })[]).filter(
    (scope) =>
      scope.kind === 'server' ||
      (draft.rule === 'threshold' ? watches(draft, scope) : draft.rule !== 'circuit_open'),
  );
  const stored: Slices = new Map();
  // A series at a time, so that the embedded database is never held for long.
  for (const { id } of scopes) {
    const key = seriesKey(server.id, id);
    const read = async (step: number, from: number, to: number): Promise<readonly Slice[]> =>
      (await readSlices(db, { serverIds: [server.id], seriesIds: [id], range: { from, to }, step })).get(
        key,
      ) ?? [];
    stored.set(key, [
      ...(await read(MINUTE, times.minutesFrom, times.to)),
      ...(await read(HOUR, times.from, times.minutesFrom)),
    ]);
    await breathe();
  }
  const slices = await discounted(db, stored, [server.id], times.from);
  return scopes.map(({ id, kind, name, wait }) => ({
    kind,
    name,
    wait,
    all: (slices.get(seriesKey(server.id, id)) ?? []).toReversed(),
    next: 0,
  }));
}

function scopesAt(
  histories: History[],
  rules: ServerRules,
  incidents: readonly Range[],
  open: Range | undefined,
  now: number,
): Scope[] {
  const scopes = histories.map((history): Scope => {
    const { all, kind, name, wait } = history;
    while ((all[history.next]?.to ?? Infinity) <= now) history.next++;
    const from = Math.min(now - LONGEST_WINDOW_MS, open?.from ?? now);
    const recent = all
      .slice(Math.max(0, history.next - 120), history.next)
      .filter((slice) => slice.to > from);
    const slices = recent
      .filter((slice) => !incidents.some((incident) => overlaps(slice, incident)))
      .toReversed();
    return { kind, name, wait, slices, baseline: NO_BASELINE };
  });
  if (!scopes.some((scope) => SPIKE_RULES.some((rule) => isSuspect(rule, scope, rules, now)))) return scopes;
  return histories.map((history, at) => {
    if (now - (history.learned?.at ?? -Infinity) >= HOUR) {
      const past = history.all.filter(
        ({ from, to }) => to <= now - LONGEST_WINDOW_MS && from >= now - BASELINE_MS,
      );
      history.learned = { at: now, baseline: baselineOf(past, open ? [...incidents, open] : incidents) };
    }
    return { ...scopes[at]!, baseline: history.learned!.baseline };
  });
}

/** The open circuits at each moment that is asked for, in order. */
async function circuitsOverTime(
  db: Db,
  server: ServerRow,
  from: number,
): Promise<(now: number) => Evidence['live']> {
  const changes = await db
    .select()
    .from(circuitChanges)
    .where(and(eq(circuitChanges.serverId, server.id), gte(circuitChanges.at, from)))
    .orderBy(circuitChanges.at);
  let next = 0;
  const last = new Map<string, (typeof changes)[number]>();
  return (now) => {
    const opened = [];
    for (; (changes[next]?.at ?? Infinity) <= now; next++) {
      const change = changes[next]!;
      last.set(`${change.instance}\n${change.tool}`, change);
      if (change.state === 'open') opened.push(change);
    }
    // A circuit that is still open after ten minutes with no probe belongs to a process that has gone.
    const open = [
      ...opened,
      ...[...last.values()].filter(({ state, at }) => state !== 'closed' && at > now - 10 * MINUTE),
    ];
    const circuits = open.map(({ caller, tool, cause }) => {
      const instances = new Set(open.filter((other) => other.tool === tool).map((other) => other.instance))
        .size;
      return {
        caller,
        tool,
        state: 'open' as const,
        instances,
        ofInstances: instances,
        cause,
        nextProbeAt: null,
      };
    });
    return { circuits, running: [], jobs: [], liveInstances: 1, reporting: true, silentSince: null };
  };
}

export async function replay(
  db: Db,
  server: ServerRow,
  draft: RuleSetting,
  settings: readonly RuleSetting[],
  now: number,
): Promise<Replay> {
  const [from, minutesFrom, to] = [
    ceilTo(now - WEEK_MS, HOUR),
    ceilTo(now - KEEP.minutes, HOUR),
    ceilTo(now, MINUTE),
  ];
  const replayable = !['stuck_calls', 'stalled_jobs', 'server_silent'].includes(draft.rule);
  const byMinuteFrom = draft.rule === 'circuit_open' ? from : minutesFrom;
  const result: Replay = {
    replayable,
    from: iso(from),
    byMinuteFrom: iso(byMinuteFrom),
    to: iso(now),
    alerts: [],
  };
  if (!replayable) return result;

  const rules = only(draft, settings, server);
  const histories = await readHistories(db, server, draft, { from: from - BASELINE_MS, minutesFrom, to });
  const liveAt = draft.rule === 'circuit_open' ? await circuitsOverTime(db, server, from) : undefined;
  const incidents: Incident[] = [];
  let findings: readonly Finding[] = [];
  const report = (resolvedAt: number | null): void => {
    const firedAt = Math.min(now, ...findings.map((finding) => finding.firedAt));
    result.alerts.push({
      firedAt: iso(firedAt),
      resolvedAt: resolvedAt === null ? null : iso(Math.min(now, resolvedAt)),
      summary: headlineOf(findings).summary,
    });
  };

  for (let time = from; time <= to; time += time < byMinuteFrom ? HOUR : MINUTE) {
    if (time % HOUR === 0) await breathe();
    const open = findings.length > 0 ? spanOf(findings, time) : undefined;
    const evidence: Evidence = {
      scopes: scopesAt(histories, rules, incidents, open, time),
      notBefore: incidents.at(-1)?.resolvedAt ?? 0,
      blips: incidents.filter(isBlip).map(({ rule }) => rule),
      live: liveAt?.(time),
    };
    findings = judge(findings, evidence, rules, time);
    if (findings.length === 0 || findings.some(isOpen)) continue;
    report(time);
    incidents.push({ ...spanOf(findings, time), rule: draft.rule, resolvedAt: time });
    findings = [];
  }
  if (findings.length > 0) report(null);
  return result;
}
