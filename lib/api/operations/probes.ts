import { z } from 'zod';
import { describeChange, settingsChangeSchema } from '../../alerts/servers/entry';
import { ownershipShape } from '../../alerts/servers/ownership';
import { finishProbe } from '../../alerts/servers/probe-setting';
import { readProfiles } from '../../alerts/servers/profile';
import { changeSettings, readSettings } from '../../alerts/servers/stored';
import { pick } from '../../model/collections';
import { RequestError } from '../../model/errors';
import { each, flag, maybeNumber, named, number, object, where } from '../../model/shapes';
import { findServer } from '../../store/servers/find-server';
import { describeProbe, probeFailureSchema, probeReportSchema } from '../../views/server/describe-probe';
import { namedInPath } from '../audited';
import { operation } from '../operation';
import { RANGE } from '../query';
import { runtime } from '../runtime';

const probeTestSchema = named(
  'ProbeTest',
  object({
    passed: flag,
    ms: number,
    tools: maybeNumber.describe('How many the server listed.'),
    failure: probeFailureSchema.nullable(),
  }),
);
export type ProbeTest = z.infer<typeof probeTestSchema>;

const serverSettingsSchema = object({
  ...ownershipShape,
  sources: object(each(z.enum(['file', 'browser']).nullable(), 'owner', 'runbook')),
});
export type ServerSettingsView = z.infer<typeof serverSettingsSchema>;

export const PROBE_OPERATIONS = [
  operation({
    id: 'getProbes',
    method: 'GET',
    path: '/api/v1/servers/{name}/probes',
    scopes: ['read'],
    summary: "A server's probe without its secrets, and its uptime and latency over time",
    query: RANGE,
    answer: probeReportSchema,
    handle: async ({ db, alerting, params, query, now }) =>
      describeProbe(db, alerting, await findServer(db, params.name, query.environment), query.range, now),
  }),
  operation({
    id: 'getServerSettings',
    method: 'GET',
    path: '/api/v1/servers/{name}/settings',
    scopes: ['read'],
    summary: 'Its owner and runbook, and where each was set',
    query: ['environment'],
    answer: serverSettingsSchema,
    handle: async ({ db, alerting, params, query }) =>
      pick(
        (await readProfiles(db, alerting))(await findServer(db, params.name, query.environment)),
        'owner',
        'runbook',
        'sources',
      ),
  }),
  operation({
    id: 'changeServerSettings',
    method: 'PUT',
    path: '/api/v1/servers/{name}/settings',
    scopes: [],
    audit: 'server.edit',
    summary:
      'Sets its owner, runbook, objectives or probe, or with null removes one. A probe adds a server that is not known yet',
    query: ['environment'],
    body: settingsChangeSchema,
    answer: object(where),
    subject: (context) => `${namedInPath(context)}: ${describeChange(context.body)}`,
    async handle({ db, alerting, params, query, body }) {
      const { name, environment } = await changeSettings(db, alerting, { ...query, ...params }, body);
      return { server: name, environment };
    },
  }),
  operation({
    id: 'testProbe',
    method: 'POST',
    path: '/api/v1/servers/{name}/probes/test',
    scopes: [],
    audit: 'probe.test',
    summary: 'Runs its probe once, as it is or as these settings would make it, and stores nothing',
    query: ['environment'],
    body: settingsChangeSchema,
    answer: probeTestSchema,
    async handle({ db, alerting, params, query, body }) {
      const { stored, probe: current } = await readSettings(db, alerting, params.name, query.environment);
      // The file's secrets go only where the file sends them, so they are no part of an edit.
      const probe = body.probe ? finishProbe(body.probe, ['probe'], stored.probe) : current?.probe;
      if (!probe) throw new RequestError(404, 'this server has no probe');
      const outcome = await runtime().runProbe(probe);
      if (!outcome) throw new RequestError(503, 'Tailwatch could not run the probe: try again');
      const { ms, tools = null, failure = null } = outcome;
      return { passed: !failure, ms, tools, failure };
    },
  }),
];
