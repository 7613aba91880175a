import { jobListSchema, listJobs } from '../../store/jobs/list-jobs';
import { JOB_FILTERS } from '../../store/jobs/sorts';
import { chooseServers, findServer } from '../../store/servers/find-server';
import { describeJob, jobDetailSchema } from '../../views/jobs/describe-job';
import { operation } from '../operation';
import { RANGE, withStateAmong } from '../query';

export const JOB_OPERATIONS = [
  operation({
    id: 'listJobs',
    method: 'GET',
    path: '/api/v1/jobs',
    scopes: ['read'],
    summary: 'Jobs under way, then the lost and abandoned, then the rest',
    query: [...RANGE, 'server', 'state', 'q', 'limit', 'cursor'],
    answer: jobListSchema,
    handle: async ({ db, query, now }) =>
      listJobs(db, await chooseServers(db, query), withStateAmong(query, JOB_FILTERS), now),
  }),
  operation({
    id: 'getJob',
    method: 'GET',
    path: '/api/v1/servers/{name}/jobs/{id}',
    scopes: ['read'],
    summary: 'A job with its timeline',
    query: ['environment'],
    answer: jobDetailSchema,
    handle: async ({ db, params, query, now }) =>
      describeJob(db, await findServer(db, params.name, query.environment), params.id, now),
  }),
];
