import { eq } from 'drizzle-orm';
import { scrub } from '../../../protocol/scrub';
import { authorOf } from '../../model/actor';
import { idOf } from '../../model/ids';
import { describeOverride } from '../../model/override-words';
import { overrides } from '../../store/db/override-schema';
import {
  addOverride,
  newOverrideSchema,
  parseOverride,
  undoOverride,
} from '../../store/overrides/change-overrides';
import { readOverrides } from '../../store/overrides/read-overrides';
import { findServer } from '../../store/servers/find-server';
import {
  describeOverrideWithId,
  listOverrides,
  listServerOverrides,
  overrideListSchema,
  overrideSchema,
} from '../../views/overrides/list-overrides';
import { previewOverride, previewSchema } from '../../views/overrides/preview';
import { operation } from '../operation';
import { RANGE } from '../query';
import { runtime } from '../runtime';

/** The change is made, so a failure here only leaves it to the next second's read. */
const tellProcesses = (): Promise<void> => runtime().overrides.refresh().catch(runtime().report);

export const OVERRIDE_OPERATIONS = [
  operation({
    id: 'listOverrides',
    method: 'GET',
    path: '/api/v1/overrides',
    scopes: ['read'],
    summary: 'The overrides in force, and on how many instances',
    query: ['environment', 'server'],
    answer: overrideListSchema,
    handle: ({ db, query, now }) => listOverrides(db, query, now),
  }),
  operation({
    id: 'listServerOverrides',
    method: 'GET',
    path: '/api/v1/servers/{name}/overrides',
    scopes: ['read'],
    summary: 'Its overrides that are in force or were in the range, and how many of its processes obey any',
    query: RANGE,
    answer: overrideListSchema,
    handle: async ({ db, params, query, now }) =>
      listServerOverrides(db, await findServer(db, params.name, query.environment), query.range, now),
  }),
  operation({
    id: 'previewOverride',
    method: 'GET',
    path: '/api/v1/servers/{name}/overrides/preview',
    scopes: ['read'],
    summary: "What an override would have done to the range's calls",
    query: [...RANGE, 'tool', 'timeoutMs', 'circuit'],
    answer: previewSchema,
    handle: async ({ db, params, query, now }) =>
      previewOverride(db, await findServer(db, params.name, query.environment), query, now),
  }),
  operation({
    id: 'addOverride',
    method: 'POST',
    path: '/api/v1/servers/{name}/overrides',
    scopes: ['responder'],
    audit: 'server.override',
    summary: 'Changes a timeout, or opens or closes a circuit, for up to a day',
    query: ['environment'],
    body: { schema: newOverrideSchema, parse: parseOverride },
    answer: overrideSchema,
    async subject({ db, params, query, body }) {
      const { name, environment } = await findServer(db, params.name, query.environment);
      return `${name} in ${environment}, ${describeOverride(body)} for ${body.minutes} min: ${scrub(body.reason)}`;
    },
    async handle({ db, params, query, body, actor, now }) {
      const server = await findServer(db, params.name, query.environment);
      const { id } = await addOverride(db, server.id, body, now, authorOf(actor));
      await tellProcesses();
      return describeOverrideWithId(db, id, now);
    },
  }),
  operation({
    id: 'undoOverride',
    method: 'DELETE',
    path: '/api/v1/overrides/{id}',
    scopes: ['responder'],
    audit: 'override.undo',
    summary: 'Ends an override now',
    async subject({ db, params }) {
      const [one] = await readOverrides(db, eq(overrides.id, idOf(params.id, 'override')));
      return one ? `${one.server} in ${one.environment}, ${describeOverride(one)}` : params.id;
    },
    async handle({ db, params, actor, now }) {
      await undoOverride(db, params.id, now, authorOf(actor));
      await tellProcesses();
    },
  }),
];
