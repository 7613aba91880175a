/** Random sequences of what servers, people, receivers and processes do. */
import fc from 'fast-check';

export const SERVERS = ['a', 'b', 'c', 'd', 'e'];
export const RULE_NAMES = ['timeout_spike', 'error_spike'];
export const CHANNELS = { file: 'webhook', hook: 'webhook', pager: 'pagerduty', am: 'alertmanager' };

/** How a receiver answers, and whether it acts on the message. */
export const MOODS = {
  well: { status: 200, takes: true },
  down: { status: 503 },
  'errs after taking': { status: 500, takes: true },
  refuses: { status: 410 },
  'asks for a pause': { status: 429, retryAfter: '1800' },
};

const { constantFrom: oneOf, boolean } = fc;
// Most commands are about one server, so that they meet.
const server = oneOf('a', 'a', 'a', 'b', 'e');
const servers = oneOf(['a'], ['a'], ['a'], ['b'], ['a', 'b'], SERVERS);
const rule = oneOf(...RULE_NAMES);
const channel = oneOf(...Object.keys(CHANNELS));
const command = (weight, name, fields = {}) => ({
  weight,
  arbitrary: fc.record({ name: fc.constant(name), ...fields }, { noNullPrototype: true }),
});

export const sequences = (minLength, maxLength) =>
  fc.array(
    fc.oneof(
      command(5, 'fire', { servers, rule }),
      command(3, 'recover', { servers }),
      command(8, 'pass', { seconds: oneOf(3, 3, 70, 70, 70, 700, 1_900, 1_900, 90_000) }),
      command(2, 'deliver'),
      command(2, 'acknowledge', { server }),
      command(1, 'resolve', { server }),
      command(3, 'silence', {
        servers,
        rule: oneOf(undefined, undefined, 'error_spike'),
        minutes: oneOf(1, 20, 600),
      }),
      command(2, 'endSilences'),
      command(2, 'openCircuit', { server, minutes: oneOf(1, 20) }),
      command(3, 'editRule', {
        rule,
        to: oneOf({ severity: 'warning' }, { severity: 'warning' }, { enabled: false }, undefined),
      }),
      command(3, 'editChannel', {
        channel,
        servers: oneOf([], [], ['a'], ['b', 'c']),
        severities: oneOf([], [], ['critical'], ['warning']),
        moves: boolean(),
      }),
      command(1, 'removeChannel', { channel: oneOf('hook', 'pager', 'am') }),
      command(5, 'setMood', {
        channels: oneOf(...Object.keys(CHANNELS).map((one) => [one]), Object.keys(CHANNELS)),
        mood: oneOf(...Object.keys(MOODS)),
      }),
      command(1, 'retry', { channel }),
      command(2, 'beginSlowAttempt', { channel }),
      command(1, 'restart'),
    ),
    { minLength, maxLength, size: 'max' },
  );
