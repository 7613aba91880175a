import { describeSetting } from '../../alerts/servers/entry';
import { newObjectiveSchema, withObjective } from '../../alerts/servers/objective-setting';
import { changeSettings } from '../../alerts/servers/stored';
import { RequestError } from '../../model/errors';
import { subjectOfObjective } from '../../model/objective';
import { findServer } from '../../store/servers/find-server';
import { describeObjectiveOf, objectiveDetailSchema } from '../../views/objectives/describe-objective';
import { listObjectives, objectiveListSchema } from '../../views/objectives/list-objectives';
import { reviewSchema } from '../../views/review/review-schema';
import { reviewWeek } from '../../views/review/review-week';
import { namedInPath } from '../audited';
import { operation } from '../operation';

export const OBJECTIVE_OPERATIONS = [
  operation({
    id: 'listObjectives',
    method: 'GET',
    path: '/api/v1/objectives',
    scopes: ['read'],
    summary: 'Objectives, the least budget left first, and a suggested target where there is none',
    query: ['environment', 'server', 'owner'],
    answer: objectiveListSchema,
    handle: ({ db, alerting, query, now }) => listObjectives(db, alerting, query, now),
  }),
  operation({
    id: 'getObjective',
    method: 'GET',
    path: '/api/v1/servers/{name}/objective',
    scopes: ['read'],
    summary: "A server's or a tool's objective, with its burn-down and the incidents that spent its budget",
    query: ['environment', 'tool'],
    answer: objectiveDetailSchema,
    handle: ({ db, alerting, params, query: { environment, tool }, now }) =>
      describeObjectiveOf(db, alerting, { server: params.name, environment, tool }, now),
  }),
  operation({
    id: 'setObjective',
    method: 'PUT',
    path: '/api/v1/servers/{name}/objective',
    scopes: [],
    audit: 'objective.set',
    summary: 'Sets the objective of the server, or of one tool, and leaves its others',
    query: ['environment'],
    body: newObjectiveSchema,
    subject: (context) => `${namedInPath(context)}: ${describeSetting(context.body)}`,
    async handle({ db, alerting, params, query, body }) {
      const server = await findServer(db, params.name, query.environment);
      await changeSettings(db, alerting, server, (stored) => ({
        objective: withObjective(stored.objective, body),
      }));
    },
  }),
  operation({
    id: 'removeObjective',
    method: 'DELETE',
    path: '/api/v1/servers/{name}/objective',
    scopes: [],
    audit: 'objective.remove',
    summary: 'Removes an objective that was not set in the configuration file',
    query: ['environment', 'tool'],
    subject: (context) => namedInPath(context) + (context.query.tool ? `, for ${context.query.tool}` : ''),
    async handle({ db, alerting, params, query: { environment, tool = null } }) {
      await changeSettings(
        db,
        alerting,
        await findServer(db, params.name, environment),
        ({ objective: all = [] }) => {
          const others = all.filter((one) => subjectOfObjective(one) !== subjectOfObjective({ tool }));
          if (others.length === all.length)
            throw new RequestError(
              404,
              'there is no such objective, other than any in the configuration file',
            );
          return { objective: others.length > 0 ? others : null };
        },
      );
    },
  }),
  operation({
    id: 'getReview',
    method: 'GET',
    path: '/api/v1/review',
    scopes: ['read'],
    summary: 'The weekly review of the seven days that end with `to`, also as Markdown',
    query: ['to', 'environment', 'server', 'owner'],
    answer: reviewSchema,
    handle: ({ db, alerting, query, now }) => reviewWeek(db, alerting, query, query.range.to, now),
  }),
];
