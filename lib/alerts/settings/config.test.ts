import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { loadAlertConfig, parseConfigText } from './config';

const EXAMPLE = readFileSync(new URL('../../../examples/alerts.yaml', import.meta.url), 'utf8');
const ENV = { SLACK_WEBHOOK_URL: 'http://127.0.0.1:1/slack', PAGERDUTY_ROUTING_KEY: 'key: #1' };
const read = (text) => parseConfigText(text, 'alerts.yaml', ENV);

test('the example reads the same however it was saved', () => {
  const config = read(EXAMPLE);
  expect(config.rules).toMatchObject([
    { enabled: false, environment: '*' },
    { minRate: 0.1 },
    { above: 1_500, windowMinutes: 5, minCalls: 20 },
  ]);
  expect(config.channels).toMatchObject([
    { routingKey: 'key: #1', severities: ['critical'] },
    { url: ENV.SLACK_WEBHOOK_URL, environments: ['*'] },
  ]);
  const typed = EXAMPLE.replace('pagerduty', 'PagerDuty')
    .replace('timeout_spike', '" Timeout Spike"')
    .replace('false', 'No')
    .replace('[critical]', 'Critical,');
  for (const text of [
    `\uFEFF${EXAMPLE}`,
    EXAMPLE.replaceAll('\n', ' \r\n'),
    EXAMPLE.replaceAll('\n', '\r'),
    typed,
  ])
    expect(read(text)).toEqual(config);
  for (const text of ['', '# nothing\n', 'rules:\nchannels:\n', '{}'])
    expect(read(text)).toEqual({ rules: [], channels: [], servers: [] });
});

test.each([
  ['rules:\n  - rule: timeout_spike\n    server:', 'line 3: rules[0].server is empty'],
  ['heartbeatUrl: http://u:50%MARKER@127.0.0.1/', 'line 1: heartbeatUrl has a % in its user or password'],
  ['rule: []', 'line 1: rule is not a setting'],
  [
    'channels: [{ name: a, type: pagerduty, routingKey:MARKER }]',
    'line 1: channels[0].routingKey needs a colon and a space before its value',
  ],
  ['rules:\n  - rule: timeouts', 'line 2: rules[0].rule must be one of timeout_spike'],
  ['rules:\n  - timeout_spike', 'line 2: rules[0] must be a mapping'],
  ['rules:\n  - rule: timeout_spike\n    server: *', 'line 3: a value that begins with * needs quotes'],
  ['rules:\n  - rule: timeout_spike\n    server: *-batch', 'line 3: a value that begins with * needs quotes'],
  ['rules:\n  - { rule: threshold, metric: p99, above: 5% }', 'line 2: rules[0].above must be a duration'],
  ['channels:\n  - { name: a, type: slack }', 'line 2: channels[0].url is missing'],
  [
    'channels:\n  - { name: a, type: slack, url: MARKER }',
    'line 2: channels[0].url must be an http or https address',
  ],
  [
    'channels:\n  - { name: a, type: slack, url: "http://169.254.1.1/MARKER" }',
    'line 2: channels[0].url is a link-local address',
  ],
  ['channels:\n  - { name: a, type: slack, url: "${UNSET}" }', 'line 2: the variable UNSET is not set'],
  ['channels:\n  - url: "MARKER\n name', 'this is not valid YAML'],
  [
    'channels:\n  - { name: a, type: pagerduty, routingKey: k }\n  - { name: A, type: pagerduty, routingKey: k }',
    'line 3: channels[1].name is also that of another',
  ],
])('%j is refused with its line, and without its values', (text, message) => {
  expect(() => read(text)).toThrow(message);
  expect(() => read(text)).toThrow(/^(?!.*MARKER)/s);
});

test('a secret that no receiver could verify with is refused', () => {
  const env = { TAILWATCH_WEBHOOK_URL: 'http://127.0.0.1:1', TAILWATCH_WEBHOOK_SECRET: 'not base64!' };
  expect(() => loadAlertConfig(undefined, env)).toThrow(/^TAILWATCH_WEBHOOK_SECRET must be base64/);
});
