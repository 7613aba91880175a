import { z } from 'zod';
import { field as fieldOf } from '../../../protocol/fields';
import { groupBy, mapValues, pick } from '../../model/collections';
import { choice, field, parse, pattern } from '../../model/input';
import { flag, named, object, text, where } from '../../model/shapes';
import type { CommonSettings, Rule, RuleSettings } from '../detect/rule';
import { SEVERITIES } from '../detect/severity';
import { RANKED_RULES, RULE_NAMES, ruleNamed } from '../rules';
import type { RuleSetting } from '../state/checks';
import { ruleNameSchema } from '../state/facts';
import { sourceSchema } from './channel';

// The type leaves these keys out, since only a setting's own rule reads them.
const keysOfAllRules: object = z
  .object(Object.fromEntries(RANKED_RULES.flatMap(({ settings }) => Object.entries(settings.stored))))
  .partial().shape;

/** What the API says of a rule's setting. */
export const ruleSchema = named(
  'Rule',
  object({
    ...where,
    id: text,
    source: sourceSchema,
    rule: ruleNameSchema,
    enabled: flag.optional(),
    severity: z.enum(SEVERITIES).optional(),
    ...keysOfAllRules,
  }),
);
export type RuleView = z.infer<typeof ruleSchema>;

/** What the browser needs to list a rule and to draw its form. */
export type RuleForm = Pick<Rule, 'name' | 'label' | 'description'> &
  Pick<
    RuleSettings<CommonSettings & { minCount?: number; minRate?: number }>,
    'defaults' | 'fields' | 'phrases'
  >;

export const RULE_FORMS: RuleForm[] = RANKED_RULES.map((rule) => ({
  ...pick(rule, 'name', 'label', 'description'),
  ...pick(rule.settings, 'defaults', 'fields', 'phrases'),
}));

// Rules that take the same settings share a schema.
const schemas = mapValues(
  groupBy(RANKED_RULES, ({ settings }) => settings.input),
  (rules, input) =>
    z.strictObject({
      rule: choice(rules.map(({ name }) => name)),
      server: pattern,
      environment: pattern,
      ...input,
    }),
);

export const newRuleSchema = z.union([...schemas.values()]);

export function parseRule(input: unknown, at: readonly PropertyKey[] = []): RuleSetting {
  parse(z.object({}), input, at);
  const { settings } = ruleNamed(parse(field(choice(RULE_NAMES)), fieldOf(input, 'rule'), [...at, 'rule']));
  const parsed = parse(schemas.get(settings.input)!, input, at) as RuleSetting & CommonSettings;
  return { ...parsed, ...settings.finish?.(parsed, at) };
}
