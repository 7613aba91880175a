import { z } from 'zod';
import { CHANNEL_TYPES } from '../alerts/channels';
import { RULE_NAMES, RULES } from '../alerts/rules';
import { SEVERITIES } from '../alerts/severity';
import { frame } from '../model/frame';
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
} from '../model/shapes';
import { investigationSchema } from '../views/incident/investigate';
import { timelineEventSchema } from '../views/incident/timeline';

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

export const incident = named(
  'Incident',
  investigationSchema.extend({
    timeline: timelineEventSchema.array(),
    alert,
    now: time,
    callsKept: flag,
    markdown: text,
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
    ...z
      .object(Object.fromEntries(RULES.flatMap(({ settings }) => Object.entries(settings.stored))))
      .partial().shape,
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
    type: z.enum(CHANNEL_TYPES.map(({ name }) => name)),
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
