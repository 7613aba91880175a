import { z } from 'zod';
import { pick } from '../../model/collections';
import { NO_OWNER } from '../../model/owners';
import {
  each,
  flag,
  maybeNumber,
  maybeText,
  maybeTime,
  named,
  number,
  object,
  text,
  time,
  where,
} from '../../model/shapes';
import { iso, isoOrNull } from '../../model/time';
import type { Routed } from '../deliver/route';
import { SEVERITIES } from '../detect/severity';
import { RULE_NAMES } from '../rules';
import { ownershipShape } from '../servers/ownership';
import type { ProfileOf } from '../servers/profile';
import { type Alert, resolutionOf, type ServerAlert } from './alert';
import { headlineOf } from './judge';
import { RESOLUTIONS } from './resolution';

export const ruleNameSchema = named('RuleName', z.enum(RULE_NAMES));

/** The keys that a finding shares with its alert. */
export const findingFacts = {
  rule: ruleNameSchema,
  severity: z.enum(SEVERITIES),
  summary: text,
  tool: maybeText,
  /** How many were bad, of how many, and the usual share. */
  ...each(number, 'count', 'of'),
  baseline: maybeNumber,
  ...each(time, 'since', 'firedAt'),
};

/** What both a message and the API say of an alert. */
export const alertFactsSchema = object({
  ...where,
  ...findingFacts,
  ...ownershipShape,
  ...each(text, 'id', 'url'),
  state: z.enum(['firing', 'resolved']),
  /** Every rule that the incident has set off. */
  rules: ruleNameSchema.array(),
  /** The alert began as a warning, and is now critical. */
  escalated: flag,
  cause: maybeText.describe('What stands out among the bad calls, in a sentence. Null while nothing does.'),
  version: maybeText.describe('The version that is failing. Null if the calls show no single one.'),
  ...each(maybeTime, 'acknowledgedAt', 'resolvedAt'),
  ...each(maybeText.describe('Null if nobody did, or sign-in was off.'), 'acknowledgedBy', 'resolvedBy'),
  /** How the alert ended. Only `recovered` means that the server was seen to be healthy. */
  resolution: z.enum(RESOLUTIONS).nullable(),
  standsFor: text
    .array()
    .optional()
    .describe('The servers that fell silent together, if the alert is about several.'),
  owners: text.array().optional().describe('The owners of those servers.'),
});
export type AlertFacts = z.infer<typeof alertFactsSchema>;

const standsFor = ({ findings }: ServerAlert['alert']): string[] | undefined =>
  findings.find(({ servers }) => servers)?.servers;

export function ownershipOf({ alert, server }: ServerAlert, profileOf: ProfileOf): Alert['ownership'] {
  const owners = standsFor(alert)?.map((name) => profileOf({ ...server, name }).owner ?? NO_OWNER);
  return { ...pick(profileOf(server), 'owner', 'runbook'), ...(owners && { owners: [...new Set(owners)] }) };
}

/** An alert's server, as a channel's route sees it. */
export const routedAs = ({ alert, server }: ServerAlert): Routed => ({
  ...server,
  ...alert.ownership,
  standsFor: standsFor(alert),
});

export function factsOf({ alert, server }: ServerAlert, baseUrl: string): AlertFacts {
  const { id, rule, severity, cause, version, since, firedAt, resolvedAt, findings } = alert;

  return {
    id,
    server: server.name,
    environment: server.environment,
    state: resolvedAt === null ? 'firing' : 'resolved',
    rule,
    rules: [...new Set(findings.map((finding) => finding.rule))],
    severity,
    escalated:
      severity === 'critical' &&
      (alert.firstSeverity === 'warning' ||
        findings.every((finding) => finding.firedAt > firedAt || finding.severity === 'warning')),
    ...pick(headlineOf(findings), 'summary', 'tool', 'count', 'of', 'baseline'),
    since: iso(since),
    firedAt: iso(firedAt),
    acknowledgedAt: isoOrNull(alert.acknowledgedAt),
    resolvedAt: isoOrNull(resolvedAt),
    ...pick(alert, 'acknowledgedBy', 'resolvedBy'),
    resolution: resolutionOf(alert),
    standsFor: standsFor(alert),
    cause,
    version,
    owner: alert.ownership.owner ?? null,
    runbook: alert.ownership.runbook ?? null,
    owners: alert.ownership.owners,
    url: `${baseUrl}/alerts/${id}`,
  };
}
