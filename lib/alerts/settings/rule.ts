import { z } from 'zod';
import { field as fieldOf } from '../../../protocol/fields';
import { choice, field, flag, InputError, number, parse, pattern, text } from '../../model/input';
import { BUILT_IN_RULES, METRICS, RULE_NAMES, type RuleSetting, SEVERITIES } from '../rules';

const SHARE = 'must be a share such as 5%, or a number from 0 to 1';
const DURATION = 'must be a duration such as 2s or 500ms';
const UNITS: Record<string, number> = { '%': 0.01, ms: 1, s: 1_000, m: 60_000, min: 60_000 };

/** A bare number is a share from 0 to 1, or milliseconds. */
function amountOf(value: unknown, isShare: boolean): number | undefined {
  if (typeof value !== 'string' && typeof value !== 'number') return undefined;
  const [, digits, unit] = /^(\d*\.?\d+) ?(%|ms|s|m|min)?$/.exec(String(value).toLowerCase()) ?? [];
  if (!digits || (unit && (unit === '%') !== isShare)) return undefined;
  const amount = Number((Number(digits) * (unit ? UNITS[unit]! : 1)).toPrecision(12));
  return isShare && amount > 1 ? undefined : amount;
}

const share = z.preprocess((value) => amountOf(value, true) ?? null, z.number({ error: SHARE }));
const count = number(z.number().int().min(1).max(1_000_000));
const reach = { server: pattern, environment: pattern };

const override = z.strictObject({
  rule: choice(BUILT_IN_RULES),
  ...reach,
  enabled: field(flag.optional()),
  severity: field(choice(SEVERITIES).optional()),
  minCount: field(count.optional()),
  minRate: field(share.optional()),
});

const threshold = z.strictObject({
  rule: choice(['threshold']),
  ...reach,
  enabled: field(flag.default(true)),
  severity: field(choice(SEVERITIES).default('critical')),
  metric: field(choice(METRICS)),
  above: field(z.unknown()),
  windowMinutes: field(number(z.number().int().min(1).max(30)).default(5)),
  minCalls: field(count.default(20)),
  tool: field(text(200).optional()),
});

export const ruleSchema = z.union([override, threshold]);

export function parseRule(input: unknown, at: readonly PropertyKey[] = []): RuleSetting {
  parse(z.object({}), input, at);
  if (parse(field(choice(RULE_NAMES)), fieldOf(input, 'rule'), [...at, 'rule']) !== 'threshold')
    return parse(override, input, at);
  const parsed = parse(threshold, input, at);
  const isShare = parsed.metric.endsWith('_rate');
  const above = amountOf(parsed.above, isShare);
  if (above === undefined) throw new InputError([...at, 'above'], isShare ? SHARE : DURATION);
  return { ...parsed, above };
}
