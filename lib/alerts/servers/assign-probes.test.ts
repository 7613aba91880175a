import { expect, test } from 'vitest';
import { assignProbes } from './assign-probes';

const entry = (server, environment = '*', source = 'file') => ({
  server,
  environment,
  source,
  probe: `${source} ${server}/${environment}`,
});
const known = (serverId, name, environment, more = {}) => ({
  serverId,
  name,
  environment,
  isAlias: false,
  hasReported: true,
  retired: false,
  ...more,
});

function assign(entries, names) {
  const { assigned, missing } = assignProbes(entries, names);
  return [Object.fromEntries(Array.from(assigned, ([id, { probe }]) => [id, probe])), missing];
}

test('a server that has never reported is added, and gives its probe up to one that does', () => {
  expect(assign([entry('a'), entry('b', 'eu')], [])).toEqual([
    {},
    [
      { name: 'b', environment: 'eu' },
      { name: 'a', environment: 'default' },
    ],
  ]);
  const added = known(1, 'a', 'default', { hasReported: false });
  expect(assign([entry('a')], [added])).toEqual([{ 1: 'file a/*' }, []]);
  expect(assign([entry('a')], [added, known(2, 'A', 'production')])).toEqual([{ 2: 'file a/*' }, []]);
});

test('a probe has one server, in production if it can, and an exact environment wins', () => {
  const both = [known(1, 'a', 'staging'), known(2, 'a', 'production')];
  expect(assign([entry('a')], both)).toEqual([{ 2: 'file a/*' }, []]);
  expect(assign([entry('a'), entry('a', 'staging')], both)[0]).toEqual({
    1: 'file a/staging',
    2: 'file a/*',
  });
  expect(assign([entry('a', 'production', 'browser'), entry('a')], both)).toEqual([{ 2: 'file a/*' }, []]);
});

test('a probe with no environment stays out of staging, where it would page no one', () => {
  const names = [known(1, 'a', 'default', { hasReported: false }), known(2, 'a', 'staging')];
  expect(assign([entry('a')], names)[0]).toEqual({ 1: 'file a/*' });
  expect(assign([entry('a')], names.slice(1))).toEqual([{}, [{ name: 'a', environment: 'default' }]]);
  expect(assign([entry('a', 'stag*')], names)[0]).toEqual({ 2: 'file a/stag*' });
});

test.each([
  ['staging-*', 'staging'],
  ['eu, us', 'eu'],
  ['prod*', 'default'],
])('until its server reports, a probe for %s is listed under %s', (pattern, environment) => {
  expect(assign([entry('a', pattern)], [])[1]).toEqual([{ name: 'a', environment }]);
});

test('a probe follows a merged name, unless the other server has its own', () => {
  const names = [known(2, 'new', 'eu'), known(2, 'old', 'eu', { isAlias: true })];
  expect(assign([entry('old')], names)).toEqual([{ 2: 'file old/*' }, []]);
  expect(assign([entry('old', 'eu'), entry('new')], names)).toEqual([{ 2: 'file new/*' }, []]);
});
