import { expect, test } from 'vitest';
import { SimulatedServer } from '../../bench/support/simulated-server';
import { seeded } from '../support/spans';
import { DAY, MINUTE } from '../../lib/model/time';

function runUntil(server, time) {
  while (server.now < time) server.step();
  return server.pages.length;
}

test.each([false, true])(
  'a learned server (bursty: %s) is quiet for a week, pages once for an incident, and resolves',
  (bursty) => {
    const server = new SimulatedServer({ perMinute: 60, bursty }, seeded(7));
    const whileLearning = runUntil(server, DAY);
    expect(runUntil(server, 8 * DAY)).toBe(whileLearning);
    const usual = server.timeoutRate;
    server.timeoutRate = 0.2;
    expect(runUntil(server, 8 * DAY + 5 * MINUTE)).toBe(whileLearning + 1);
    // A whole day of it does not become normal.
    expect([runUntil(server, 9 * DAY), server.firing]).toEqual([whileLearning + 1, true]);
    server.timeoutRate = usual;
    expect([runUntil(server, 9 * DAY + 10 * MINUTE), server.firing]).toEqual([whileLearning + 1, false]);
  },
);
