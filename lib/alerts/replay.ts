/** What a rule would have done over the last week: the detector itself, run over the stored figures. */
import { setImmediate as yieldToOthers } from 'node:timers/promises';
import type { z } from 'zod';
import { flag, maybeTime, object, text, time, where } from '../model/shapes';
import { ceilTo, DAY, HOUR, iso, MINUTE, type Range } from '../model/time';
import type { Db } from '../store/db/database';
import { KEEP } from '../store/db/retention';
import type { ServerRow } from '../store/servers/find-server';
import { BASELINE_MS, baselineOf, isBrief, NO_BASELINE, outside } from './detect/baseline';
import {
  type Evidence,
  type Finding,
  isOpen,
  MAX_WINDOW_MS,
  type Scope,
  type Slice,
} from './detect/evidence';
import type { Check } from './detect/rule';
import { NeedsReader } from './read-needs';
import {
  discounted,
  readSeries,
  readSlices,
  seriesKey,
  type Slices,
  WHOLE_SERVER_SCOPE,
} from './read-slices';
import { ruleNamed, RULES } from './rules';
import { checksFor, overruledBy, type RuleSetting } from './state/checks';
import { headlineOf, judge, spanOf } from './state/judge';
import { matchesServer } from './state/server-pattern';

const WEEK_MS = 7 * DAY;

export const replaySchema = object({
  /** False for a rule that rests on state which is not kept. */
  replayable: flag,
  /** The patterns of a setting that wins over the draft on this server. The replay obeys it. */
  overruledBy: object(where).nullable(),
  from: time,
  /** Before this there are only hourly figures, in which a short spike can hide. */
  byMinuteFrom: time,
  to: time,
  alerts: object({ firedAt: time, resolvedAt: maybeTime, summary: text }).array(),
});
export type Replay = z.infer<typeof replaySchema>;

type History = Omit<Scope, 'baseline' | 'slices'> & {
  all: Slice[];
  next: number;
  learned?: { at: number; baseline: Scope['baseline'] };
};

async function readHistories(
  db: Db,
  server: ServerRow,
  checks: readonly Check[],
  times: { from: number; minutesFrom: number; to: number },
): Promise<History[]> {
  const watched = (await readSeries(db, [server.id])).filter((one) =>
    checks.some(({ rule, settings }) => rule.replay?.series(one, settings)),
  );
  const scopes = [WHOLE_SERVER_SCOPE, ...watched];
  const stored: Slices = new Map();
  // Series are read one at a time, so that the embedded database is never held for long.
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
    await yieldToOthers();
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
  checks: readonly Check[],
  incidents: readonly Range[],
  open: Range | undefined,
  now: number,
): Scope[] {
  const scopes = histories.map((history): Scope => {
    const { all, kind, name, wait } = history;
    while ((all[history.next]?.to ?? Infinity) <= now) history.next++;
    const from = Math.min(now - MAX_WINDOW_MS, open?.from ?? now);
    const recent = all
      .slice(Math.max(0, history.next - 120), history.next)
      .filter((slice) => slice.to > from);
    return { kind, name, wait, slices: outside(incidents, recent).toReversed(), baseline: NO_BASELINE };
  });
  const needsBaseline = (scope: Scope): boolean =>
    checks.some(({ rule, settings }) => rule.replay?.needsBaseline?.(scope, settings, now));
  if (!scopes.some(needsBaseline)) return scopes;
  return histories.map((history, at) => {
    if (now - (history.learned?.at ?? -Infinity) >= HOUR) {
      const past = history.all.filter(
        ({ from, to }) => to <= now - MAX_WINDOW_MS && from >= now - BASELINE_MS,
      );
      history.learned = {
        at: now,
        baseline: baselineOf(past, open ? [...incidents, open] : incidents, RULES),
      };
    }
    return { ...scopes[at]!, baseline: history.learned!.baseline };
  });
}

/** The checks that the draft would give on the server, once it is saved. */
function checksWith(
  draft: RuleSetting,
  settings: readonly RuleSetting[],
  server: ServerRow,
): { checks: Check[]; winner: RuleSetting | undefined } {
  const rule = ruleNamed(draft.rule);
  // A draft for other servers is tried as if it were written for this one.
  const here = matchesServer(draft, server)
    ? draft
    : { ...draft, server: server.name, environment: server.environment };
  const all = settings.includes(draft) ? settings.with(settings.indexOf(draft), here) : [...settings, here];
  // If each setting is a check of its own, the draft runs alone.
  const checks = checksFor(all, server, [rule]).filter(
    (check) => rule.settings.defaults ?? Object.is(check.settings, here),
  );
  return { checks, winner: overruledBy(here, all, server) };
}

/** `settings` holds the draft in the place of the setting that it is an edit of. A new draft comes after them all. */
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
  const rule = ruleNamed(draft.rule);
  // Rebuilt live state is exact for the whole week, while rollups by the minute are kept for less.
  const byMinuteFrom = rule.replay?.readLive ? from : minutesFrom;
  const { checks, winner } = checksWith(draft, settings, server);
  const result: Replay = {
    replayable: rule.replay !== null,
    overruledBy: winner ? { server: winner.server, environment: winner.environment } : null,
    from: iso(from),
    byMinuteFrom: iso(byMinuteFrom),
    to: iso(now),
    alerts: [],
  };
  if (!rule.replay) return result;

  const histories = await readHistories(db, server, checks, { from: from - BASELINE_MS, minutesFrom, to });
  const liveAt = await rule.replay.readLive?.(db, server, from);
  const absenceAt = await rule.replay.readAbsence?.(db, server, { from, to });
  const needs = new NeedsReader(db);
  const incidents: (Range & { resolvedAt: number })[] = [];
  let findings: readonly Finding[] = [];
  const report = (resolvedAt: number | null): void => {
    const firedAt = Math.min(now, ...findings.map((finding) => finding.firedAt));
    result.alerts.push({
      firedAt: iso(firedAt),
      resolvedAt: resolvedAt === null ? null : iso(Math.min(now, resolvedAt)),
      summary: headlineOf(findings).summary,
    });
  };

  for (let at = from; at <= to; at += at < byMinuteFrom ? HOUR : MINUTE) {
    if (at % HOUR === 0) await yieldToOthers();
    const open = findings.length > 0 ? spanOf(findings, at) : undefined;
    const evidence: Evidence = {
      scopes: scopesAt(histories, checks, incidents, open, at),
      notBefore: incidents.at(-1)?.resolvedAt ?? 0,
      briefIncidents: incidents.filter(isBrief).map(() => rule.name),
      live: liveAt?.(at),
      ...absenceAt?.(at),
    };
    await needs.addTo({ evidence, findings, now: at }, { server, checks, incidents });
    findings = judge(findings, evidence, checks, at);
    if (findings.length === 0 || findings.some(isOpen)) continue;
    report(at);
    incidents.push({ ...spanOf(findings, at), resolvedAt: at });
    findings = [];
  }
  if (findings.length > 0) report(null);
  return result;
}
