import { z } from 'zod';
import { CHANNEL_TYPES, METRICS, RULE_NAMES, SEVERITIES } from '../alerts/rules';
import {
  each,
  figures,
  flag,
  frame,
  maybeNumber,
  maybeText,
  maybeTime,
  named,
  number,
  object,
  outcome,
  text,
  time,
  where,
} from '../model/shapes';
import { DIMENSIONS } from '../views/incident/blame';
import { EVENT_KINDS } from '../views/incident/timeline';
import { callSummary, charts, deploy } from './fleet-shapes';

const ruleName = named('RuleName', z.enum(RULE_NAMES));
const severity = z.enum(SEVERITIES);
const source = z.enum(['browser', 'file', 'environment']);
const evidence = {
  rule: ruleName,
  severity,
  summary: text,
  tool: maybeText,
  ...each(number, 'count', 'of'),
  baseline: maybeNumber,
  ...each(time, 'since', 'firedAt'),
};

const alert = named(
  'Alert',
  object({
    ...where,
    ...evidence,
    ...each(text, 'id', 'url'),
    state: z.enum(['firing', 'resolved']),
    rules: ruleName.array(),
    ...each(flag, 'escalated', 'resolvedByHand'),
    ...each(maybeText, 'version', 'groupId'),
    ...each(maybeTime, 'endedAt', 'resolvedAt', 'acknowledgedAt', 'silencedUntil'),
    findings: object({ ...evidence, clearedAt: maybeTime }).array(),
    channels: text.array(),
  }),
);
export const alerts = object({ ...frame, alerts: alert.array(), channels: number });

const share = each(number, 'bad', 'calls');
export const incident = named(
  'Incident',
  object({
    alert,
    now: time,
    callsKept: flag,
    ...share,
    ...each(text, 'noun', 'verdict', 'markdown'),
    ...each(named('Period', object({ ...each(time, 'from', 'to'), ...figures })), 'during', 'before'),
    symptom: object({ outcomes: outcome.array(), slowMs: maybeNumber }).describe(
      'What counts as bad in this incident.',
    ),
    suspects: object({ dimension: z.enum(DIMENSIONS), ...each(text, 'value', 'sentence'), ...share }).array(),
    breakdown: object(each(named('Part', object({ value: maybeText, ...share })).array(), ...DIMENSIONS)),
    deploy: deploy.nullable(),
    examples: callSummary.array(),
    charts,
    timeline: object({ at: time, kind: z.enum(EVENT_KINDS), text }).array(),
  }),
);

export const silence = named(
  'Silence',
  object({
    ...where,
    ...each(text, 'id', 'reason'),
    rule: maybeText,
    ...each(time, 'createdAt', 'expiresAt'),
  }),
);

export const rule = named(
  'Rule',
  object({
    ...where,
    id: text,
    source,
    rule: ruleName,
    enabled: flag.optional(),
    severity: severity.optional(),
    metric: z.enum(METRICS).optional(),
    tool: text.optional(),
    ...each(number.optional(), 'minCount', 'minRate', 'above', 'windowMinutes', 'minCalls'),
  }),
);

export const replay = object({
  replayable: flag,
  ...each(time, 'from', 'byMinuteFrom', 'to'),
  alerts: object({ firedAt: time, resolvedAt: maybeTime, summary: text }).array(),
});

export const channel = named(
  'Channel',
  object({
    ...each(text, 'id', 'name'),
    type: z.enum(CHANNEL_TYPES),
    source,
    signed: flag,
    repeatMinutes: number,
    ...each(text.array(), 'environments', 'servers'),
    severities: severity.array(),
  }),
);

export const deliveries = object({
  deliveries: object({
    ...each(text, 'id', 'channelId', 'channel', 'type', 'title'),
    state: z.enum(['pending', 'delivered', 'failed']),
    attempts: number,
    result: maybeText,
    createdAt: time,
    ...each(maybeTime, 'triedAt', 'nextAt'),
  }).array(),
});
