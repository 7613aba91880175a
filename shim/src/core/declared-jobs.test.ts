import { expect, test, vi } from 'vitest';
import { checkDeclared, readDeclared } from './declared-jobs';

const JOB = { name: 'export', start: 'create', get: 'status', wait: 'await' };
const text = (value) => ({ content: [{ type: 'image' }, { type: 'text', text: value }] });
const read = (tool, result, { args, instance, ...job } = {}) =>
  readDeclared([{ ...JOB, ...job }], { tool, result, args, instance });
const idOf = (...args) => read(...args)?.['tailwatch.job.id'];

test('a job is the same whether its id is structured, in text, or only in the arguments', () => {
  const id = idOf('create', { structuredContent: { id: 'abc' } });
  expect(id).toMatch(/^[\da-f]{32}$/);
  expect([
    idOf('status', text('{"id":"abc"}')),
    idOf('status', text('Here you are:\r\n```json\r\n{ "id": " abc " }\r\n```')),
    idOf('status', text('{"jobs":[{"key":"abc"}]}'), { idPath: 'jobs[0].key' }),
    idOf('await', undefined, { args: { id: 'abc' } }),
    idOf('status', text('{"state":"x"}'), { args: { job: 'abc' }, idArgument: 'job' }),
  ]).toEqual(Array(5).fill(id));
});

test.each([
  [{ status: 'Completed' }, {}, 'ready', 'ok'],
  [{ state: 'canceled' }, {}, 'cancelled', 'cancelled'],
  [{ state: 'TIMED_OUT' }, {}, 'failed', 'timeout'],
  [{ state: 'running' }, {}, 'pending', undefined],
  [{ state: 'done' }, { final: { ready: ['published'] } }, 'pending', undefined],
  [{ state: 'error' }, { final: { timeout: ['Error'] } }, 'failed', 'timeout'],
  [{ a: { done: true } }, { statePath: 'a.done', final: { ready: ['true'] } }, 'ready', 'ok'],
  [{ a: { id: 'abc', status: 'done' } }, { idPath: 'a.id' }, 'ready', 'ok'],
  [{}, {}, undefined, undefined],
])('%j with %j is %s', (body, job, state, outcome) => {
  const attributes = read('status', { structuredContent: { id: 'abc', url: 'MARKER', ...body } }, job);
  expect([attributes['tailwatch.job.state'], attributes['tailwatch.job.outcome']]).toEqual([state, outcome]);
  expect(JSON.stringify(attributes)).not.toMatch(/MARKER|"abc"/);
});

test('other tools, refusals and replies with no id are about no job', () => {
  expect(read('other', text('{"id":"abc"}'))).toBeUndefined();
  expect(read('create', text('{ broken'))).toBeUndefined();
  expect(read('status', { ...text('No such job'), isError: true }, { args: { id: 'abc' } })).toBeUndefined();
  expect(
    read('status', { ...text('{"status":"error"}'), isError: true }, { args: { id: 'abc' } }),
  ).toBeUndefined();
});

test('a declaration that finds no id or no state in a reply says so, once', () => {
  const said = vi.spyOn(console, 'error').mockImplementation(() => {});
  const job = { name: 'film', idPath: 'film.id', args: { id: 'abc' } };
  read('await', undefined, job);
  read('status', { ...text('No such job'), isError: true }, job);
  expect(said).not.toHaveBeenCalled();
  for (const tool of ['create', 'status', 'status']) read(tool, text('{"phase":"MARKER"}'), job);
  expect(said.mock.calls.map(([, line]) => line)).toEqual([
    expect.stringMatching(/create has no id at film.id, .* Set its idPath/),
    expect.stringMatching(
      /status has no state at state or status or film.state or film.status, .* Set its statePath/,
    ),
  ]);
  said.mockRestore();
});

test('stdio processes that each count from 1 do not share a job', () => {
  const on = (instance, id) => idOf('create', { structuredContent: { id } }, { instance });
  expect(on('a', 'job-1')).not.toBe(on('b', 'job-1'));
  expect(on('a', '7f3a-19c2')).toBe(on('b', '7f3a-19c2'));
});

test('a declaration that could not work is refused', () => {
  expect(() => checkDeclared({ name: 'a', start: 'b' }, 'job')).toThrow('job needs get, wait or both');
  expect(() => checkDeclared({ ...JOB, final: { done: [] } }, 'job')).toThrow(
    'job.final.done is not an option',
  );
});
