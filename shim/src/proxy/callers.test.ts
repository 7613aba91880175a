import { expect, test } from 'vitest';
import { Callers, sessionKey } from './callers';

const requestOf = (session) => ({ url: '/mcp', socket: {}, headers: { 'mcp-session-id': session } });

function visit(callers, session, isKnown = true) {
  const exchange = {};
  const caller = callers.enter(requestOf(session), exchange);
  caller.isKnown ||= isKnown;
  callers.leave(caller, exchange);
  return caller;
}

test('sessions that are never ended give way, but keep their names, and an open one stays', () => {
  const callers = new Callers({});
  callers.introduced(undefined, sessionKey(requestOf('idle'), 'idle'), { name: 'ann' });
  const [idle, open] = [visit(callers, 'idle'), callers.enter(requestOf('open'), {})];
  for (let at = 0; at < 1_000; at++) visit(callers, `invented ${at}`, false);
  expect(visit(callers, 'idle')).toBe(idle);
  for (let at = 0; at < 1_000; at++) visit(callers, `real ${at}`);
  const again = visit(callers, 'idle');
  expect([again === idle, again.client.name, visit(callers, 'open') === open]).toEqual([false, 'ann', true]);
});

test('stateless callers that look alike have a name only while they all give the same one', () => {
  const callers = new Callers({});
  const caller = visit(callers);
  const names = ['ann', 'ann', 'bob', 'ann'].map((name) => {
    callers.introduced(caller, undefined, { name });
    return caller.client.name;
  });
  expect(names).toEqual(['ann', 'ann', undefined, undefined]);
});
