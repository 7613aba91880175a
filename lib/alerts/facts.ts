import { iso } from '../model/time';
import type { ServerAlert } from './alert';
import { headlineOf } from './detect/judge';
import type { Severity } from './severity';

/** What a message and the API say of an alert. */
export interface AlertFacts {
  id: string;
  server: string;
  environment: string;
  state: 'firing' | 'resolved';
  rule: string;
  /** Every rule that the incident has set off. */
  rules: string[];
  severity: Severity;
  /** The alert began as a warning, and is now critical. */
  escalated: boolean;
  summary: string;
  tool: string | null;
  /** How many were bad, of how many, and the usual share. */
  count: number;
  of: number;
  baseline: number | null;
  since: string;
  firedAt: string;
  resolvedAt: string | null;
  version: string | null;
  url: string;
}

export function factsOf({ alert, server }: ServerAlert, baseUrl: string): AlertFacts {
  const { id, rule, severity, version, since, firedAt, resolvedAt, findings } = alert;
  const { summary, tool, count, of, baseline } = headlineOf(findings);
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
      findings.every((finding) => finding.firedAt > firedAt || finding.severity === 'warning'),
    summary,
    tool,
    count,
    of,
    baseline,
    since: iso(since),
    firedAt: iso(firedAt),
    resolvedAt: resolvedAt === null ? null : iso(resolvedAt),
    version,
    url: `${baseUrl}/alerts/${id}`,
  };
}
