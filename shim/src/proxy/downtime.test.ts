import { expect, test } from 'vitest';
import { Downtime } from './downtime';

test('health checks count once the server has been up, and a crowd of failures is one every 5 s', () => {
  const reported = [];
  let now = 0;
  const downtime = new Downtime({ reportFailure: () => reported.push(now) }, () => now);
  const check = () => downtime.failed({ outcome: 'error' }, {}, false);
  check();
  downtime.answered();
  for (now = 1_000; now <= 12_000; now += 100) check();
  expect(reported).toEqual([1_000, 6_000, 11_000]);
});
