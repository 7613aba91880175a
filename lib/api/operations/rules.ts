import { replay, replaySchema } from '../../alerts/replay';
import { readProfiles } from '../../alerts/servers/profile';
import { newRuleSchema, parseRule, ruleSchema } from '../../alerts/settings/rule';
import { readRuleSettings, removeRule, saveRule } from '../../alerts/settings/stored';
import { RequestError } from '../../model/errors';
import { each, maybeText, object, text } from '../../model/shapes';
import { findServer, readUnretired } from '../../store/servers/find-server';
import { operation } from '../operation';
import { describeRule, ruleSubject } from '../subjects';

export const RULE_OPERATIONS = [
  operation({
    id: 'listServerNames',
    method: 'GET',
    path: '/api/v1/server-names',
    scopes: ['read'],
    summary: 'The servers that patterns are matched against, without their figures',
    answer: object({ servers: object({ ...each(text, 'name', 'environment'), owner: maybeText }).array() }),
    handle: async ({ db, alerting }) => {
      const profileOf = await readProfiles(db, alerting);
      return {
        servers: (await readUnretired(db))
          .map(({ name, environment }) => ({
            name,
            environment,
            owner: profileOf({ name, environment }).owner,
          }))
          .toSorted((a, b) => a.name.localeCompare(b.name) || a.environment.localeCompare(b.environment)),
      };
    },
  }),
  operation({
    id: 'listRules',
    method: 'GET',
    path: '/api/v1/rules',
    scopes: ['read'],
    summary: 'Changes to the default rules, and thresholds',
    answer: object({ rules: ruleSchema.array() }),
    handle: async ({ db, alerting }) => ({ rules: await readRuleSettings(db, alerting) }),
  }),
  operation({
    id: 'addRule',
    method: 'POST',
    path: '/api/v1/rules',
    scopes: [],
    audit: 'rule.add',
    summary: 'Adds a rule',
    // saveRule checks the body.
    body: { schema: newRuleSchema, parse: (input: unknown) => input },
    answer: ruleSchema,
    subject: ({ body }) => describeRule(parseRule(body)),
    handle: ({ db, body, now }) => saveRule(db, undefined, body, now),
  }),
  operation({
    id: 'replaceRule',
    method: 'PUT',
    path: '/api/v1/rules/{id}',
    scopes: [],
    audit: 'rule.edit',
    summary: 'Replaces a rule',
    // saveRule checks the body.
    body: { schema: newRuleSchema, parse: (input: unknown) => input },
    answer: ruleSchema,
    subject: async (context) =>
      `${describeRule(parseRule(context.body))}; it was ${await ruleSubject(context)}`,
    handle: ({ db, params, body, now }) => saveRule(db, params.id, body, now),
  }),
  operation({
    id: 'removeRule',
    method: 'DELETE',
    path: '/api/v1/rules/{id}',
    scopes: [],
    audit: 'rule.remove',
    summary: 'Removes a rule',
    subject: ruleSubject,
    handle: ({ db, params }) => removeRule(db, params.id),
  }),
  operation({
    id: 'replayRule',
    method: 'POST',
    path: '/api/v1/rules/replay',
    scopes: [],
    audit: null,
    summary: 'What a rule would have done on one server in the last week',
    query: ['environment', 'server', 'replaces'],
    body: { schema: newRuleSchema, parse: parseRule },
    answer: replaySchema,
    handle: async ({ db, alerting, query, body, now }) => {
      if (!query.server)
        throw new RequestError(400, 'server must name the server to replay', { parameter: 'server' });
      const server = await findServer(db, query.server, query.environment);
      // A draft takes the place of the rule that it is an edit of.
      const settings = (await readRuleSettings(db, alerting)).map((one) =>
        one.id === query.replaces ? body : one,
      );
      return replay(db, server, body, settings, now);
    },
  }),
];
