/** What the raw calls say of the time that one alert covers. */
import { and } from 'drizzle-orm';
import type { z } from 'zod';
import type { Alert } from '../../alerts/state/alert';
import { badCallsOf } from '../../alerts/symptom';
import { type Figures, figuresOf, figuresSchema } from '../../model/figures';
import { plural } from '../../model/format';
import type { Share } from '../../model/g-statistic';
import { each, named, number, object, text, time } from '../../model/shapes';
import { timeoutsIn } from '../../model/stats';
import { ALL_TOOLS } from '../../model/tally';
import { DAY, HOUR, iso, MINUTE, type Range } from '../../model/time';
import { kindsIn, nameKinds } from '../../model/visibility';
import { callsWhere } from '../../store/calls/filter';
import { tallyCalls } from '../../store/calls/tally-calls';
import type { Db } from '../../store/db/database';
import { deploySchema, deploysIn, readRuns } from '../../store/deploys/runs';
import { runningOn } from '../../store/live/running';
import type { ServerRow } from '../../store/servers/find-server';
import { readInstances } from '../../store/servers/instances';
import { callSummarySchema, newestCalls, summarise } from '../calls/list-calls';
import { chartServer, chartsSchema } from '../server/chart-server';
import { type Dimension, DIMENSIONS, partSchema, type Suspect, suspectSchema, suspectsIn } from './blame';
import { breakDown, isBadCall, type Symptom, symptomOf, symptomSchema } from './break-down';

export const MARGIN_MS = 15 * MINUTE;
const LONGEST_MS = DAY;
const DEPLOY_BEFORE_MS = 30 * MINUTE;
const EXAMPLES = 5;
const SHOWN_PARTS = 6;

const periodSchema = named('Period', figuresSchema.extend(each(time, 'from', 'to')));
export type Period = z.infer<typeof periodSchema>;

export const investigationSchema = object({
  ...each(number, 'bad', 'calls'),
  ...each(periodSchema, 'during', 'before'),
  symptom: symptomSchema,
  noun: text.describe('What the bad calls are called: "timeouts", say.'),
  verdict: text.describe('What stands out, in a sentence.'),
  suspects: suspectSchema.array(),
  breakdown: object(each(partSchema.array(), ...DIMENSIONS)),
  deploy: deploySchema.nullable().describe('The last deploy shortly before the incident, or as it began.'),
  examples: callSummarySchema.array(),
  charts: chartsSchema,
});
export type Investigation = z.infer<typeof investigationSchema>;

/** The time that an incident covers, up to its first day. */
export const incidentRange = ({ since, endedAt }: Alert, now: number): Range => ({
  from: since,
  to: Math.max(since + 1, Math.min(endedAt ?? now + 1, since + LONGEST_MS)),
});

async function stuckOn(db: Db, server: ServerRow, now: number): Promise<Record<Dimension, string | null>[]> {
  const instances = await readInstances(db, [server.id], now);
  const { calls } = await runningOn(db, [server], instances, now, 'suspects');
  return calls
    .filter(({ stuck }) => stuck)
    .map(({ tool, client, instance }) => {
      const { version = null, transport = null } = instances.find((one) => one.instance === instance) ?? {};
      return { tool, client, instance, version, transport };
    });
}

function nounFor(bad: number, { outcomes }: Figures, symptom: Symptom, stuck: number): string {
  const failed = symptom.outcomes.reduce((sum, outcome) => sum + outcomes[outcome], 0);
  if (bad === 0) return 'bad calls';
  if (bad === stuck) return 'stuck calls';
  if (failed + stuck === 0) return 'slow calls';
  if (bad === failed && bad === outcomes.caller_error) return 'invalid calls';
  if (bad === failed && bad === outcomes.error) return 'errors';
  return bad === failed && bad === timeoutsIn(outcomes) ? 'timeouts' : 'bad calls';
}

function conclusionOf(
  { bad, calls }: Share,
  suspect: Suspect | undefined,
  noun: string,
  { notVisible }: Figures,
): string {
  if (suspect) return suspect.sentence;
  if (calls === 0) return 'No call ended in this time';
  if (bad === 0) {
    const none = `None of the ${plural(calls, 'call')} that ended in this time`;
    return notVisible
      ? `${none} shows a failure, but ${nameKinds(kindsIn(notVisible))} are not visible`
      : `${none} failed`;
  }
  return `No tool, version, client, transport or instance stands out among the ${noun}`;
}

export async function investigate(
  db: Db,
  server: ServerRow,
  alert: Alert,
  now: number,
): Promise<Investigation> {
  const range = incidentRange(alert, now);
  const symptom = symptomOf(alert.findings);
  const { method } = symptom;
  const periodOf = async (period: Range): Promise<Period> => ({
    from: iso(period.from),
    to: iso(period.to),
    ...figuresOf((await tallyCalls(db, server.id, callsWhere(period, { method }))).get(ALL_TOOLS)!),
  });
  const isAboutStuck = range.to > now && badCallsOf(alert.findings).has('stuck');
  const stuck = isAboutStuck ? await stuckOn(db, server, now) : [];
  const [during, before, { all, parts }, runs, charts] = await Promise.all([
    periodOf(range),
    periodOf({ from: range.from - Math.max(HOUR, range.to - range.from), to: range.from }),
    breakDown(db, server.id, callsWhere(range, { method }), symptom, stuck),
    readRuns(db, server.id),
    chartServer(
      db,
      server,
      { range: { from: range.from - MARGIN_MS, to: Math.min(now, range.to + MARGIN_MS) } },
      now,
    ),
  ]);
  const noun = nounFor(all.bad, during, symptom, stuck.length);
  const suspects = suspectsIn(parts, all, noun);
  const [suspect] = suspects;
  const where = and(
    callsWhere(range, { ...(suspect && { [suspect.dimension]: suspect.value }), method }),
    isBadCall(symptom),
  )!;
  return {
    ...all,
    during,
    before,
    symptom,
    noun,
    verdict: conclusionOf(all, suspect, noun, during),
    suspects,
    breakdown: Object.fromEntries(
      DIMENSIONS.map((key) => [key, parts[key].slice(0, SHOWN_PARTS)]),
    ) as Investigation['breakdown'],
    deploy:
      deploysIn(runs, { from: range.from - DEPLOY_BEFORE_MS, to: Math.max(alert.firedAt, range.from) }).at(
        -1,
      ) ?? null,
    examples: await summarise(db, await newestCalls(db, [server.id], where, EXAMPLES)),
    charts,
  };
}
