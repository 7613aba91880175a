/** What the calls say of the time that one alert covers. */
import { z } from 'zod';
import { OUTCOMES } from '../../../protocol/conventions';
import { type Dimension, DIMENSIONS, type Part, partSchema, suspectSchema } from '../../alerts/cause/blame';
import { type CallGroup, groupsFor, partsOf } from '../../alerts/cause/break-down';
import { type Explanation, nounFor } from '../../alerts/cause/explain';
import { badFilter, leadOf, scopeFilter, type Symptom, symptomSchema } from '../../alerts/cause/symptom';
import type { Alert } from '../../alerts/state/alert';
import { headlineOf } from '../../alerts/state/judge';
import { totalOf } from '../../model/clients-at-fault';
import { type Figures, figuresOf, figuresSchema } from '../../model/figures';
import { formatAge, formatCount, formatDuration, plural } from '../../model/format';
import type { Share } from '../../model/g-statistic';
import { each, flag, named, number, object, text, time } from '../../model/shapes';
import type { OutcomeCounts } from '../../model/stats';
import { iso, type Range, SECOND } from '../../model/time';
import { kindsIn, nameKinds } from '../../model/visibility';
import { findCalls } from '../../store/calls/find-calls';
import { type AlikeCalls, passes, readAlikeCalls, tallyOf } from '../../store/calls/groups';
import type { Db } from '../../store/db/database';
import { deploySchema } from '../../store/deploys/runs';
import type { ServerRow } from '../../store/servers/find-server';
import { callSummarySchema, summarise } from '../calls/list-calls';
import { chartServer, chartsSchema } from '../server/chart-server';
import { errorGroupsSchema, groupErrorsIn } from '../server/group-errors';
import { calmBefore } from './calm-before';
import { grainFor, trendStepFor } from './chart-grain';
import { hurtIn, hurtSchema } from './hurt';

const EXAMPLES = 5;
const SHOWN_PARTS = 6;

const periodSchema = named('Period', figuresSchema.extend(each(time, 'from', 'to')));
export type Period = z.infer<typeof periodSchema>;

/** The optional keys are missing from the incidents that version 0.1.0 stored. */
export const investigationSchema = object({
  ...each(number, 'bad', 'calls'),
  stuck: number
    .optional()
    .describe('How many of those are still running, and so in no figure or list of calls.'),
  ...each(periodSchema, 'during', 'before'),
  symptom: symptomSchema,
  noun: text.describe('What the bad calls are called: "timeouts", say.'),
  headline: text.optional(),
  verdict: text.describe("The alert's cause, or why it has none."),
  sampled: flag.optional().describe('The sentences rest on a sample of the calls. The counts never do.'),
  suspects: suspectSchema.array(),
  breakdown: object(each(partSchema.array(), ...DIMENSIONS)),
  others: object(each(object(each(number, 'bad', 'calls')), ...DIMENSIONS))
    .optional()
    .describe('The calls of the values that `breakdown` leaves out.'),
  deploy: deploySchema
    .nullable()
    .describe(
      'The last deploy shortly before the incident or as it began, unless another version is the failing one.',
    ),
  examples: callSummarySchema.array(),
  errors: errorGroupsSchema.optional(),
  hurt: hurtSchema.optional(),
  charts: chartsSchema,
  chartsOf: object({ kind: z.enum(['job', 'method']), name: text })
    .optional()
    .describe('Set if the charts show these, and not tool calls.'),
});
export type Investigation = z.infer<typeof investigationSchema>;

const VERBS: Record<string, string> = {
  timeouts: 'timed out',
  'invalid calls': 'were refused as invalid',
  'refused calls': 'were refused',
  'stuck calls': 'got stuck',
};

/** "60 of 412 calls timed out in 3 min" */
function countInWords({ bad, calls }: Share, noun: string, symptom: Symptom, { from, to }: Range): string {
  const { slowMs, method, tool } = symptom;
  const verb = slowMs === null ? (VERBS[noun] ?? 'failed') : `took at least ${formatDuration(slowMs)}`;
  const name = method ?? tool;
  return `${name ? `${name}: ` : ''}${formatCount(bad)} of ${plural(calls, 'call')} ${verb} in ${formatAge(Math.max(SECOND, to - from))}`;
}

function whyNoCause(
  { bad, calls }: Share,
  noun: string,
  { isAboutCalls, symptom }: Explanation,
  during: Figures,
): string {
  if (calls === 0) return 'No call ended in this time';
  const ended = `the ${plural(calls, 'call')} that ended in this time`;
  if (bad > 0 && isAboutCalls)
    return `No ${(symptom.method ?? symptom.tool) ? '' : 'tool, '}version, client, transport or instance stands out among the ${noun}`;
  if (bad > 0) return `${formatCount(bad)} of ${ended} got no answer`;
  if (during.notVisible)
    return `None of ${ended} shows a failure, but ${nameKinds(kindsIn(during.notVisible))} are not visible`;
  if (symptom.slowMs !== null) return `None of ${ended} was slow`;
  return `None of ${ended} ${during.outcomes.error > 0 ? 'went unanswered' : 'failed'}`;
}

/** A job can fail though every call about it succeeds, so "none failed" must not stand alone. */
function aboutJobs(findings: Alert['findings']): string {
  const { kind, name } = headlineOf(findings).scope;
  return kind === 'job' ? `The trouble is in ${name} jobs, which the Jobs page lists. ` : '';
}

const outcomesIn = (groups: readonly CallGroup[]): OutcomeCounts =>
  Object.fromEntries(
    OUTCOMES.map((outcome) => [outcome, totalOf(groups.filter((group) => group.outcome === outcome)).calls]),
  ) as OutcomeCounts;

export async function investigate(
  db: Db,
  server: ServerRow,
  { findings }: Alert,
  explanation: Explanation,
  now: number,
): Promise<Investigation> {
  const { range, symptom, isWhole, isAboutCalls, cause, deploy } = explanation;
  const stuck = explanation.groups.filter(({ outcome }) => outcome === 'stuck');
  const callsIn = async (period: Range): Promise<AlikeCalls[]> =>
    (await readAlikeCalls(db, server.id, period, now)).filter((calls) => passes(calls, scopeFilter(symptom)));
  const periodOf = (period: Range, calls: readonly AlikeCalls[], counts?: OutcomeCounts): Period => ({
    from: iso(period.from),
    to: iso(period.to),
    ...figuresOf({ ...tallyOf(calls, symptom.tool !== undefined), ...counts }),
  });
  const { kind, name } = leadOf(findings).scope;
  const chartsOf = kind === 'job' || kind === 'method' ? { kind, name: name! } : undefined;
  const calls = await callsIn(range);
  const grain = grainFor(
    range,
    calls.reduce((sum, alike) => sum + alike.calls, 0),
    chartsOf?.kind === 'job',
  );
  const around = { from: range.from - grain.marginMs, to: Math.min(now, range.to + grain.marginMs) };
  const [before, charts, errors] = await Promise.all([
    calmBefore(db, server.id, range).then(async (calm) => periodOf(calm, await callsIn(calm))),
    chartServer(
      db,
      server,
      { range: around, tool: symptom.tool, ...(chartsOf && { [kind]: name }) },
      now,
      grain.fineStep,
    ),
    groupErrorsIn(db, server.id, { range, stepMs: trendStepFor(range), filter: scopeFilter(symptom) }, now),
  ]);
  const groups = isWhole ? explanation.groups : [...groupsFor(symptom, calls), ...stuck];
  // Calls keep arriving, so every count on the page is taken from the one reading.
  const during = periodOf(range, calls, outcomesIn(groups));
  const [all, parts, noun] = [totalOf(groups), partsOf(groups), nounFor(groups, symptom)];
  const suspects = explanation.suspects.map((suspect) => {
    const isSame = ({ value }: Part): boolean =>
      suspect.dimension === 'tool'
        ? value === suspect.value
        : value?.toLowerCase() === suspect.value.toLowerCase();
    return { ...suspect, ...totalOf(parts[suspect.dimension].filter(isSame)) };
  });
  const [suspect] = suspects;
  const filter = { ...badFilter(symptom), ...(suspect && { [suspect.dimension]: suspect.value }) };
  const search = { serverIds: [server.id], range, filter, limit: EXAMPLES, countUpTo: 0 };
  const byDimension = <Value>(of: (own: Part[]) => Value): Record<Dimension, Value> =>
    Object.fromEntries(DIMENSIONS.map((key) => [key, of(parts[key])])) as Record<Dimension, Value>;
  const isCounted = isAboutCalls && all.bad > 0 && leadOf(findings) === headlineOf(findings);
  return {
    ...all,
    stuck: stuck.length,
    during,
    before,
    symptom,
    noun,
    headline: isCounted ? countInWords(all, noun, symptom, range) : undefined,
    verdict: cause ?? aboutJobs(findings) + whyNoCause(all, noun, explanation, during),
    sampled: !isWhole,
    suspects,
    breakdown: byDimension((own) => own.slice(0, SHOWN_PARTS)),
    others: byDimension((own) => totalOf(own.slice(SHOWN_PARTS))),
    deploy,
    examples: all.bad > stuck.length ? await summarise(db, (await findCalls(db, search)).rows) : [],
    errors,
    hurt: hurtIn(calls, symptom),
    charts,
    chartsOf,
  };
}
