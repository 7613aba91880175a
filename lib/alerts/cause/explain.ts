/** Finds an incident's cause and its failing version. Alerts, their messages and the incident's page all ask here. */
import type { Outcome } from '../../../protocol/conventions';
import { totalOf } from '../../model/clients-at-fault';
import { DAY, MINUTE, type Range } from '../../model/time';
import type { Db } from '../../store/db/database';
import { type Deploy, deploysIn, readRuns } from '../../store/deploys/runs';
import { readOverridePeriods } from '../../store/overrides/periods';
import type { NamedServer } from '../../store/servers/find-server';
import type { Alert, Blame } from '../state/alert';
import { spanOf } from '../state/judge';
import { failingVersion, isFarWorse, type Suspect, suspectsIn } from './blame';
import { type CallGroup, partsOf, sampleCalls, stuckCallsOn } from './break-down';
import { timeAfter } from './deploy-words';
import { badCallsOf, leadOf, subjectOf, type Symptom, symptomOf } from './symptom';

/** Only an incident's first day is looked at. */
export const LONGEST_MS = DAY;
const DEPLOY_BEFORE_MS = 30 * MINUTE;
// A version with this share of the calls has no other to be compared with.
const SOLE_VERSION = 0.9;
// The bad calls before a deploy are everyday ones only while they are at most this share of those after it.
const EVERYDAY_SHARE = 0.25;

export type Trouble = Pick<Alert, 'findings' | 'firedAt' | 'endedAt'>;

export interface Explanation {
  range: Range;
  symptom: Symptom;
  subject: string;
  /** False for an alert about silence, probes or jobs. Nothing is blamed for it. */
  isAboutCalls: boolean;
  groups: CallGroup[];
  /** The groups hold all the calls, and not a sample. */
  isWhole: boolean;
  suspects: Suspect[];
  cause: string | null;
  version: string | null;
  deploy: Deploy | null;
}

export const blameOf = ({ subject, cause, version, range }: Explanation): Blame => ({
  subject,
  cause,
  version,
  since: range.from,
});

const NOUNS: Partial<Record<Outcome | 'stuck', string>> = {
  timeout: 'timeouts',
  client_timeout: 'timeouts',
  error: 'errors',
  caller_error: 'invalid calls',
  rejected: 'refused calls',
  stuck: 'stuck calls',
};

/** What the bad calls are called. */
export function nounFor(groups: readonly CallGroup[], { slowMs }: Symptom): string {
  if (slowMs !== null) return 'slow calls';
  const [noun, ...others] = new Set(groups.flatMap(({ bad, outcome }) => (bad > 0 ? [NOUNS[outcome]] : [])));
  return noun && others.length === 0 ? noun : 'bad calls';
}

/** Rules count in slices of time, and the first of those can begin before the deploy that the trouble began with. */
function beganWith(deploy: Deploy, before: readonly CallGroup[], after: readonly CallGroup[]): boolean {
  const [earlier, later] = [totalOf(before), totalOf(after)];
  return (
    failingVersion(partsOf(after).version) === deploy.version &&
    isFarWorse(later, earlier) &&
    earlier.bad <= EVERYDAY_SHARE * later.bad
  );
}

async function explainSymptom(
  db: Db,
  server: NamedServer,
  trouble: Trouble,
  symptom: Symptom,
  now: number,
): Promise<Explanation> {
  const { findings, firedAt, endedAt } = trouble;
  const lead = leadOf(findings);
  const isAboutCalls = badCallsOf(lead).length > 0;
  const read = async (range: Range): Promise<Pick<Explanation, 'range' | 'groups' | 'isWhole'>> => ({
    range,
    ...(await sampleCalls(db, server.id, range, symptom, now)),
  });
  const readFrom = (from: number): ReturnType<typeof read> =>
    read({ from, to: Math.max(from + 1, Math.min(endedAt ?? now + 1, from + LONGEST_MS)) });

  const { from } = spanOf(findings, now);
  const deploys = deploysIn(await readRuns(db, server.id), {
    from: Math.min(from - DEPLOY_BEFORE_MS, lead.deployedAt ?? Infinity),
    to: Math.max(firedAt, from) + 1,
  });
  const last = deploys.at(-1);
  const lastAt = last ? Date.parse(last.at) : from;
  const after = isAboutCalls && lastAt > from ? await readFrom(lastAt) : undefined;
  const calls =
    after && beganWith(last!, (await read({ from, to: lastAt })).groups, after.groups)
      ? after
      : await readFrom(from);

  const isStuckNow = calls.range.to > now && badCallsOf(lead).includes('stuck');
  const groups = [...calls.groups, ...(isStuckNow ? await stuckCallsOn(db, server, now) : [])];
  const found = { ...calls, groups, symptom, subject: subjectOf(findings), isAboutCalls };
  if (!isAboutCalls) return { ...found, suspects: [], cause: null, version: null, deploy: last ?? null };

  const [all, parts, noun] = [totalOf(groups), partsOf(groups), nounFor(groups, symptom)];
  const suspects = suspectsIn(parts, all, noun, symptom.tool ? `calls to ${symptom.tool}` : 'calls');
  const version =
    suspects.find(({ dimension }) => dimension === 'version')?.value ?? failingVersion(parts.version);
  // To name the deploy of a healthy version would invite its rollback.
  const deploy = deploys.findLast((one) => one.version === (version ?? one.version)) ?? null;
  const isDeploysFault =
    deploy &&
    Date.parse(deploy.at) <= calls.range.from &&
    parts.version.some((part) => part.value === version && version && part.calls >= SOLE_VERSION * all.calls);
  const cause =
    suspects[0]?.sentence ??
    (isDeploysFault
      ? `The ${noun} are on ${version}, and began ${timeAfter(deploy, calls.range.from)} it was deployed`
      : null);
  return { ...found, suspects, cause, version, deploy };
}

/** It reads a bounded number of calls, however many the incident has. */
export async function explain(
  db: Db,
  server: NamedServer,
  trouble: Trouble,
  now: number,
): Promise<Explanation> {
  const symptom = symptomOf(trouble.findings);
  const periods = symptom.outcomes.includes('rejected')
    ? await readOverridePeriods(db, [server.id], spanOf(trouble.findings, now).from)
    : [];
  // A circuit that is open by hand refuses on every version and instance alike, which would bury the cause.
  if (periods.some(({ circuit, from }) => circuit === 'open' && from <= (trouble.endedAt ?? now))) {
    const outcomes = symptom.outcomes.filter((outcome) => outcome !== 'rejected');
    const without = await explainSymptom(db, server, trouble, { ...symptom, outcomes }, now);
    if (totalOf(without.groups).bad > 0) return without;
  }
  return explainSymptom(db, server, trouble, symptom, now);
}
