import { expect, test } from 'vitest';
import { parseCommand } from '../../arguments.js';
import { checkOptions } from '../options.js';
import { policyFor } from '../policy.js';
import { boundsFor } from './bounds.js';
import { Overrides } from './overrides.js';

const DAY = 86_400_000;
const AUTO = { auto: true, initial: 2_000, min: 500, max: 9_000 };

function told(items, options) {
  const clock = { monotonic: 0, wall: 1_000_000 };
  const overrides = new Overrides(() => ({ ...clock }));
  overrides.learn(
    items.map((item, at) => ({ id: `${at}`, endsInMs: 60_000, ...item })),
    { ...clock },
  );
  const policy = (tool, isWaitTool = false) =>
    overrides.applyTo(policyFor(options, tool, isWaitTool), { options, tool, isWaitTool });
  return { clock, overrides, policy };
}

test.for<[object, number[]]>([
  [{}, [100, DAY]],
  [{ timeoutMs: 2_000 }, [100, 60_000]],
  [{ timeoutMs: 120_000 }, [100, 480_000]],
  [{ timeoutMs: 50 }, [50, 60_000]],
  [{ timeoutMs: 2_000, budgetMs: 5_000 }, [100, 5_000]],
  [{ timeoutMs: AUTO }, [500, 9_000]],
  [{ timeoutMs: AUTO, control: { maxTimeoutMs: 20_000 } }, [500, 20_000]],
  [{ timeoutMs: 2_000, control: { minTimeoutMs: 90_000 } }, [90_000, 90_000]],
  [{ control: { maxTimeoutMs: 40 } }, [40, 40]],
  [{ control: { minTimeoutMs: 900 }, tools: { a: { control: { maxTimeoutMs: 300 } } } }, [300, 300]],
  [{ control: { maxTimeoutMs: 300 }, tools: { a: { control: { minTimeoutMs: 900 } } } }, [900, 900]],
])('a timeout under %j stays within %j', ([given, [min, max]]) => {
  const options = { control: true, ...given };
  expect(boundsFor(options, 'a')).toMatchObject({ minTimeoutMs: min, maxTimeoutMs: max });
  const limitUnder = (timeoutMs) => told([{ tool: 'a', timeoutMs }], options).policy('a').timeoutMs;
  expect([limitUnder(1), limitUnder(10 * DAY)]).toEqual([min, max]);
});

test('an override does only what the author allows, and changes nothing else', () => {
  const options = {
    timeoutMs: 2_000,
    breaker: true,
    control: { allow: ['close'] },
    tools: { pay: { control: false }, search: { control: { allow: ['timeout'] } } },
  };
  const { policy } = told([{ circuit: 'open', timeoutMs: 500, keepAliveMs: 1, taskTimeoutMs: 1 }], options);
  for (const tool of ['pay', 'other']) expect(policy(tool)).toEqual(policyFor(options, tool));
  expect(policy('search')).toEqual({ ...policyFor(options, 'search'), timeoutMs: 500, isOverridden: true });
  const closed = told([{ circuit: 'closed' }], options);
  expect([closed.policy('other').breaker, closed.policy('pay').breaker?.failures]).toEqual([undefined, 5]);
});

test('one tool can opt in alone', () => {
  const { policy } = told([{ circuit: 'open' }], { tools: { a: { control: true } } });
  expect([policy('a').refusedForMs, policy('b').refusedForMs]).toEqual([60_000, undefined]);
});

test("a tool's own override wins over the server's, which passes over exempt tools and waits", () => {
  const options = { control: true, tools: { long: { timeoutMs: false, breaker: false } } };
  const items = [
    { tool: 'a', circuit: 'closed' },
    { timeoutMs: 500, circuit: 'open' },
    { tool: 'wait_b', timeoutMs: 900 },
  ];
  const { policy } = told(items, options);
  const seen = ({ timeoutMs, refusedForMs }) => [timeoutMs, !!refusedForMs];
  expect(seen(policy('a'))).toEqual([500, false]);
  expect(seen(policy('b'))).toEqual([500, true]);
  expect(seen(policy('long'))).toEqual([undefined, false]);
  expect(seen(policy('wait_a', true))).toEqual([undefined, false]);
  expect(seen(policy('wait_b', true))).toEqual([900, false]);
});

test.for([
  ['time passes', { monotonic: 1, wall: 1 }],
  ['the machine sleeps', { monotonic: 0, wall: 1 }],
  ['the clock is set back', { monotonic: 1, wall: -60 }],
])('it ends on time when %s', ([, rate]) => {
  const { clock, policy } = told([{ circuit: 'open' }], { control: true });
  const pass = (ms) => {
    for (const key of ['monotonic', 'wall']) clock[key] += rate[key] * ms;
  };
  pass(59_999);
  expect(policy('a').refusedForMs).toBe(1);
  pass(1);
  expect(policy('a').refusedForMs).toBeUndefined();
});

test('whatever the answer says, nothing lasts over a day, and nonsense is passed over', () => {
  const items = [
    { circuit: 'open', endsInMs: 9 * DAY },
    { timeoutMs: '5' },
    { timeoutMs: 500, endsInMs: -1 },
  ];
  expect(told(items, { control: true }).policy('a')).toMatchObject({
    refusedForMs: DAY,
    timeoutMs: undefined,
  });
});

test.for([
  [{ control: 'yes' }, 'options.control must be an object, true or false'],
  [
    { control: { allow: ['restart'] } },
    'options.control.allow must be a list of any of timeout, open, close',
  ],
  [{ tools: { a: { control: { max: 5 } } } }, 'options.tools.a.control.max is not an option'],
  [{ control: { minTimeoutMs: 9, maxTimeoutMs: 5 } }, 'options.control needs minTimeoutMs ≤ maxTimeoutMs'],
])('%j is refused', ([options, message]) => expect(() => checkOptions(options)).toThrow(message));

test('the wrapper obeys only with --control', () => {
  const optionsOf = (...flags) => parseCommand(['wrap', ...flags, '--', 'server'], {}).options;
  expect([optionsOf().control, optionsOf('--control').control]).toEqual([undefined, true]);
});
