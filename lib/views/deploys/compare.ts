import { eq } from 'drizzle-orm';
import { z } from 'zod';
import { RequestError } from '../../model/errors';
import { figuresOf, figuresSchema } from '../../model/figures';
import { isContentMethod, isDependedOn } from '../../model/methods';
import { each, flag, named, object, text, time } from '../../model/shapes';
import { callsIn } from '../../model/stats';
import { ALL_TOOLS, emptyTally } from '../../model/tally';
import { DAY, iso, MINUTE, type Range } from '../../model/time';
import { FAILURE_KINDS } from '../../model/visibility';
import { type AlikeCalls, readAlikeCalls, talliesOf } from '../../store/calls/groups';
import type { Db } from '../../store/db/database';
import { series } from '../../store/db/schema';
import { readRuns, type VersionRun, versionsOf } from '../../store/deploys/runs';
import { tallyJobs } from '../../store/jobs/tally-jobs';
import type { ServerRow } from '../../store/servers/find-server';
import { compareInvalid, invalidCallsIn } from './compare-invalid';
import {
  compareNewTool,
  compareTool,
  COMPARISON_RESULTS,
  type ComparisonResult,
  hiddenKinds,
  toolResultSchema,
} from './compare-tool';

const SIDE_BY_SIDE_MS = 2 * MINUTE;
// A base with less than this share of the candidate's calls is only a straggler, or was rolled back to.
const SIDE_BY_SIDE_SHARE = 0.1;

/** A version, and the range that its calls are taken from. */
const comparedVersionSchema = object({ version: text, ...each(time, 'from', 'to') });
type ComparedVersion = z.infer<typeof comparedVersionSchema>;

const toolComparisonSchema = toolResultSchema.extend({
  name: text,
  ...each(figuresSchema, 'base', 'candidate'),
});
type ToolComparison = z.infer<typeof toolComparisonSchema>;

export const comparisonSchema = named(
  'Comparison',
  object({
    ...each(text, 'name', 'environment'),
    now: time,
    versions: text.array().describe('The most recently begun first.'),
    ...each(comparedVersionSchema, 'base', 'candidate'),
    sideBySide: flag.describe(
      'Both versions ran at once, so their calls are from the same time and share any outside trouble.',
    ),
    verdict: z.enum(COMPARISON_RESULTS),
    notVisible: z
      .enum(FAILURE_KINDS)
      .array()
      .describe('The kinds of failure that the verdict cannot vouch for, since some spans cannot show them.'),
    tools: toolComparisonSchema.array().describe('Worst first.'),
    jobs: toolComparisonSchema.array().describe('The kinds of job and of native task, worst first.'),
    methods: toolComparisonSchema.array().describe('The other methods that callers depend on, worst first.'),
  }),
);
export type Comparison = z.infer<typeof comparisonSchema>;

function findRun(runs: readonly VersionRun[], parameter: 'base' | 'candidate', given: string): VersionRun {
  const run =
    runs.findLast(({ version }) => version === given) ??
    runs.findLast(({ version }) => version.toLowerCase() === given.toLowerCase());
  if (!run)
    throw new RequestError(404, `${parameter} names a version that has not reported: "${given}"`, {
      parameter,
    });
  return run;
}

function chooseRuns(
  runs: readonly VersionRun[],
  asked: { base?: string; candidate?: string },
): [base: VersionRun, candidate: VersionRun] {
  const candidate = asked.candidate === undefined ? runs.at(-1) : findRun(runs, 'candidate', asked.candidate);
  const earlier = runs.filter(({ from }) => from <= (candidate?.from ?? 0));
  const isOther = ({ version }: VersionRun): boolean => version !== candidate?.version;
  const base =
    asked.base === undefined
      ? (earlier.findLast(isOther) ?? runs.find(isOther))
      : findRun(runs, 'base', asked.base);
  if (!base || !candidate)
    throw new RequestError(404, 'there is nothing to compare until two versions have reported');
  if (!isOther(base)) throw new RequestError(400, 'base must differ from candidate', { parameter: 'base' });
  // A version that was rolled back to has several runs. The one that the candidate replaced is taken.
  return [earlier.findLast(({ version }) => version === base.version) ?? base, candidate];
}

const lastDayOf = ({ from, to }: VersionRun): Range => ({ from: Math.max(from, to - DAY), to: to + 1 });

const ofTools = (all: readonly AlikeCalls[]): AlikeCalls[] => all.filter(({ toolCall }) => toolCall);
const ofMethods = (all: readonly AlikeCalls[]): AlikeCalls[] => all.filter(({ toolCall }) => !toolCall);
const toolCallsIn = (all: readonly AlikeCalls[]): number =>
  ofTools(all).reduce((sum, { calls }) => sum + calls, 0);

/** Calls are told apart by their version, not by their time, so the comparison holds while both versions run. */
export async function compareVersions(
  db: Db,
  server: ServerRow,
  asked: { base?: string; candidate?: string },
  now: number,
): Promise<Comparison> {
  const runs = await readRuns(db, server.id);
  const [base, candidate] = chooseRuns(runs, asked);
  const names = await db.select().from(series).where(eq(series.serverId, server.id)).orderBy(series.name);
  const callsOf = async ({ version }: VersionRun, range: Range): Promise<AlikeCalls[]> =>
    (await readAlikeCalls(db, server.id, range, now)).filter((calls) => calls.version === version);
  const candidateRange = lastDayOf(candidate);
  const overlaps =
    base.from < candidateRange.from &&
    base.to > Math.max(candidate.from, candidate.to - SIDE_BY_SIDE_MS) &&
    base.to - candidate.from > SIDE_BY_SIDE_MS;
  const freshCalls = await callsOf(candidate, candidateRange);
  const meanwhile = overlaps ? await callsOf(base, candidateRange) : undefined;
  const sideBySide = !!meanwhile && toolCallsIn(meanwhile) >= SIDE_BY_SIDE_SHARE * toolCallsIn(freshCalls);
  const baseRange = sideBySide ? candidateRange : lastDayOf(base);
  const oldCalls = sideBySide ? meanwhile : await callsOf(base, baseRange);
  const [old, fresh] = [talliesOf(ofTools(oldCalls)), talliesOf(ofTools(freshCalls))];
  const allOld = old.get(ALL_TOOLS)!;

  // A version whose jobs all fail can still answer every call that starts one.
  const hasJobs = names.some(({ kind }) => kind === 'job');
  const tallies = {
    tool: [old, fresh],
    job: hasJobs
      ? [
          await tallyJobs(db, server.id, base.version, baseRange),
          await tallyJobs(db, server.id, candidate.version, candidateRange),
        ]
      : [],
    method: [oldCalls, freshCalls].map((calls) => talliesOf(ofMethods(calls))),
  };
  const invalid = {
    tool: invalidCallsIn(ofTools(freshCalls)),
    job: [],
    method: invalidCallsIn(ofMethods(freshCalls)),
  };
  const compare = (row: (typeof names)[number]): ToolComparison[] => {
    const { id, kind, name, wait } = row;
    const [before = emptyTally(), after = emptyTally()] = tallies[kind].map((side) => side.get(id));
    if (callsIn(before) + callsIn(after) === 0) return [];
    const noun = kind === 'job' ? 'jobs' : 'calls';
    // Clients try out methods that a server has never had, and a handshake's time is mostly that of a cold start.
    const isWork = kind !== 'method' || isContentMethod(row);
    const mayRefuse = kind === 'tool' || (isContentMethod(row) && before.ok > 0);
    const refusal = mayRefuse && compareInvalid(row, { own: before, all: allOld }, invalid[kind]);
    const others =
      callsIn(before) > 0
        ? compareTool(before, after, isWork && !wait, noun)
        : compareNewTool(allOld, after, noun);
    const reasons = [refusal, others.verdict === 'worse' && others.reason].filter(Boolean);
    const result = refusal ? { verdict: 'worse' as const, reason: reasons.join('; ') } : others;
    return [{ name, ...result, base: figuresOf(before), candidate: figuresOf(after) }];
  };
  const compareAll = (kind: keyof typeof tallies): ToolComparison[] =>
    names
      .flatMap((row) =>
        row.kind === kind && (kind !== 'method' || isDependedOn(row.name)) ? compare(row) : [],
      )
      .toSorted((a, b) => COMPARISON_RESULTS.indexOf(a.verdict) - COMPARISON_RESULTS.indexOf(b.verdict));
  const [tools, jobs, methods] = [compareAll('tool'), compareAll('job'), compareAll('method')];
  // Any method can hold a release up, but none vouches for tools, and handshakes vouch for nothing.
  const counted = methods.filter(
    ({ name, verdict }) =>
      verdict === 'worse' || (tools.length === 0 && isContentMethod({ kind: 'method', name })),
  );
  const has = (result: ComparisonResult): boolean =>
    [...tools, ...jobs, ...counted].some(({ verdict }) => verdict === result);
  const describeVersion = ({ version }: VersionRun, { from, to }: Range): ComparedVersion => ({
    version,
    from: iso(from),
    to: iso(to),
  });
  return {
    name: server.name,
    environment: server.environment,
    now: iso(now),
    versions: versionsOf(runs),
    base: describeVersion(base, baseRange),
    candidate: describeVersion(candidate, candidateRange),
    sideBySide,
    // `too_few` comes last, or a rarely used tool would hold a release up for ever.
    verdict: (['worse', 'not_visible', 'better', 'same'] as const).find(has) ?? 'too_few',
    notVisible: hiddenKinds(...old.values(), ...fresh.values()),
    tools,
    jobs,
    methods,
  };
}
