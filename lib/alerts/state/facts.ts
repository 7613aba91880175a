import { z } from 'zod';
import { pick } from '../../model/collections';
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
import { SEVERITIES } from '../detect/severity';
import { RULE_NAMES } from '../rules';
import { resolutionOf, type ServerAlert } from './alert';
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
});
export type AlertFacts = z.infer<typeof alertFactsSchema>;

const standsFor = ({ findings }: ServerAlert['alert']): string[] | undefined =>
  findings.find(({ servers }) => servers)?.servers;

/** An alert's server, as a channel's route sees it. */
export const routedAs = ({
  alert,
  server,
}: ServerAlert): ServerAlert['server'] & Pick<AlertFacts, 'standsFor'> => ({
  ...server,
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
    url: `${baseUrl}/alerts/${id}`,
  };
}
