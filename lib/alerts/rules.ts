/** The rules, and which settings hold for a server. */
import { matches } from '../model/pattern';

/** In the order in which they head an alert. */
export const BUILT_IN_RULES = [
  'timeout_spike',
  'error_spike',
  'circuit_open',
  'stuck_calls',
  'server_silent',
  'latency_spike',
  'stalled_jobs',
] as const;
export type BuiltInRule = (typeof BUILT_IN_RULES)[number];
export const RULE_NAMES = [...BUILT_IN_RULES, 'threshold'] as const;
export type RuleName = (typeof RULE_NAMES)[number];

export const SEVERITIES = ['critical', 'warning'] as const;
export type Severity = (typeof SEVERITIES)[number];

export const CHANNEL_TYPES = ['webhook', 'slack', 'pagerduty', 'alertmanager'] as const;
export type ChannelType = (typeof CHANNEL_TYPES)[number];

export const METRICS = ['timeout_rate', 'error_rate', 'p50', 'p95', 'p99'] as const;
export type Metric = (typeof METRICS)[number];

export interface Tuning {
  enabled: boolean;
  severity: Severity;
  /** The fewest bad calls or jobs, or open circuits. */
  minCount: number;
  /** Their least share. */
  minRate: number;
}

export const DEFAULT_TUNING: Record<BuiltInRule, Tuning> = {
  timeout_spike: { enabled: true, severity: 'critical', minCount: 3, minRate: 0.05 },
  error_spike: { enabled: true, severity: 'critical', minCount: 5, minRate: 0.05 },
  circuit_open: { enabled: true, severity: 'critical', minCount: 1, minRate: 0 },
  stuck_calls: { enabled: true, severity: 'critical', minCount: 3, minRate: 0.05 },
  server_silent: { enabled: true, severity: 'critical', minCount: 1, minRate: 0 },
  latency_spike: { enabled: true, severity: 'critical', minCount: 5, minRate: 0.25 },
  stalled_jobs: { enabled: true, severity: 'warning', minCount: 1, minRate: 0.1 },
};

export const RULE_LABELS: Record<RuleName, string> = {
  timeout_spike: 'Timeout spike',
  error_spike: 'Error spike',
  circuit_open: 'Circuit open',
  stuck_calls: 'Stuck calls',
  server_silent: 'Server silent',
  latency_spike: 'Latency spike',
  stalled_jobs: 'Stalled jobs',
  threshold: 'Fixed threshold',
};

/** Patterns, in which `*` stands for anything. */
export interface Reach {
  server: string;
  environment: string;
}

export interface Override extends Reach, Partial<Tuning> {
  rule: BuiltInRule;
}

export interface Threshold extends Reach {
  rule: 'threshold';
  enabled: boolean;
  severity: Severity;
  metric: Metric;
  /** A share from 0 to 1, or milliseconds. */
  above: number;
  windowMinutes: number;
  minCalls: number;
  /** One tool or kind of job, in place of the whole server. */
  tool?: string;
}

export type RuleSetting = Override | Threshold;

export interface ServerRules extends Record<BuiltInRule, Tuning> {
  thresholds: Threshold[];
}

export const reaches = (reach: Reach, server: { name: string; environment: string }): boolean =>
  matches(reach.server, server.name) && matches(reach.environment, server.environment);

const precision = ({ server, environment }: Reach): number =>
  1_000 * server.replaceAll('*', '').length + environment.replaceAll('*', '').length;

/** The more exact pattern wins, and between equals the later. */
export function rulesFor(
  settings: readonly RuleSetting[],
  server: { name: string; environment: string },
): ServerRules {
  const rules: ServerRules = { ...DEFAULT_TUNING, thresholds: [] };
  for (const setting of settings
    .filter((one) => reaches(one, server))
    .toSorted((a, b) => precision(a) - precision(b))) {
    if (setting.rule === 'threshold') {
      if (setting.enabled) rules.thresholds.push(setting);
      continue;
    }
    const last = rules[setting.rule];
    const {
      enabled = last.enabled,
      severity = last.severity,
      minCount = last.minCount,
      minRate = last.minRate,
    } = setting;
    rules[setting.rule] = { enabled, severity, minCount, minRate };
  }
  return rules;
}
