import { expect, test } from 'vitest';
import { parse } from '../../model/input';
import { routesServer } from '../deliver/route';
import { matchesServer } from '../state/server-pattern';
import { parseChannel } from './channel';
import { parseRule } from './rule';
import { newSilenceSchema } from './silences';

const limit = (metric, above) => parseRule({ rule: 'threshold', metric, above }).above;

test('a number without a unit is taken only where it has one likely meaning', () => {
  expect([0, 0.1, '0.1', '1%', '100%'].map((above) => limit('error_rate', above))).toEqual([
    0, 0.1, 0.1, 0.01, 1,
  ]);
  expect([1_500, '250', '2 s', '2ms'].map((above) => limit('p95', above))).toEqual([1_500, 250, 2_000, 2]);
  expect(() => limit('error_rate', 1)).toThrow('above needs its unit: 1% or 100%');
  expect(() => limit('p95', '2')).toThrow('above needs its unit: 2 s or 2 ms');
  expect(() => parseRule({ rule: 'error_spike', minRate: '1' })).toThrow(
    'minRate needs its unit: 1% or 100%',
  );
});

test.each([['a, b*'], [' A ,B*, '], [['a', 'B*']], [['b*, a']]])(
  '%j means the same to a rule, a silence and a channel',
  (pattern) => {
    const rule = parseRule({ rule: 'error_spike', server: pattern });
    const silence = parse(newSilenceSchema, { server: pattern, reason: 'none', minutes: 1 });
    const channel = parseChannel({ name: 'n', type: 'slack', url: 'http://127.0.0.1/', servers: pattern });
    const servers = ['a', 'ab', 'billing', 'c'].map((name) => ({ name, environment: 'production' }));
    for (const takes of [
      (server) => matchesServer(rule, server),
      (server) => matchesServer(silence, server),
      (server) => routesServer(channel, server),
    ])
      expect(servers.filter(takes).map(({ name }) => name)).toEqual(['a', 'billing']);
  },
);

test.each([[','], [[]], [null]])('%j is refused, and does not stand for the whole fleet', (server) => {
  expect(() => parseRule({ rule: 'error_spike', server })).toThrow('server is empty');
  expect(() => parse(newSilenceSchema, { server, reason: 'none', minutes: 1 })).toThrow(
    /server is (empty|missing)/,
  );
});
