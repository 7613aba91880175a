import { expect, test } from 'vitest';
import { CHANNEL_TYPES } from '.';

const CAUSE = '92% of timeouts come from <!channel> *bold*, which has 31% of calls';
const AT = '2026-12-31T03:10:05.000Z';

function message(type, ...causes) {
  const alerts = causes.map((cause, at) => ({
    server: `server${at}`,
    environment: 'default',
    rule: 'timeout_spike',
    severity: 'critical',
    summary: '7 of 33 calls timed out',
    since: AT,
    firedAt: AT,
    cause,
    version: cause && '1.4.1',
  }));
  const notice = { type: 'alert.firing', timestamp: AT, key: 'key', alerts, url: 'http://localhost/' };
  const channel = CHANNEL_TYPES.find(({ name }) => name === type);
  return JSON.parse(channel.format(notice, { url: 'http://localhost/' }, { id: 'id', now: 0 }).body);
}

test("a webhook's data has the cause", () => {
  expect([message('webhook', CAUSE).data.cause, message('webhook', null).data.cause]).toEqual([CAUSE, null]);
});

test('Slack gets the cause as plain text, also for each server of a group', () => {
  const escaped = CAUSE.replace('<!channel>', '&lt;!channel&gt;');
  const { text, blocks } = message('slack', CAUSE);
  expect(text).toBe(`server0: timeout spike. 7 of 33 calls timed out. ${escaped}`);
  expect(blocks[2].text).toMatchObject({ type: 'plain_text', text: escaped });
  const group = message('slack', CAUSE, null);
  expect(group.text).not.toContain('92%');
  expect(group.blocks.slice(2, 4).map((block) => block.text.text)).toEqual([
    `server0: 7 of 33 calls timed out. ${escaped}`,
    'server1: 7 of 33 calls timed out',
  ]);
});

test("a cause changes neither PagerDuty's key nor Alertmanager's labels", () => {
  const [event, [entry]] = [message('pagerduty', CAUSE), message('alertmanager', CAUSE)];
  expect(event.payload.summary).toContain(CAUSE);
  expect(event.dedup_key).toBe(message('pagerduty', null).dedup_key);
  expect(entry.annotations).toMatchObject({ cause: CAUSE, version: '1.4.1' });
  expect(entry.labels).toEqual(message('alertmanager', null)[0].labels);
});

test.each(CHANNEL_TYPES.map(({ name }) => name))(
  'a notice that 0.1.0 queued for %s needs no cause',
  (type) => {
    expect(JSON.stringify(message(type, undefined))).not.toMatch(/undefined|cause/);
  },
);
